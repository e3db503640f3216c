-- The API reference: each header as a section, with a heading for each exercise, and each
-- declaration above the /// comment that it has in the header.
local files = require 'files'
local List = pandoc.List
local reference = {places = {}} -- for each name, where it is declared

-- Comments are not Markdown, since * is mostly a product there. Only *whole words* are stressed.
local function emphasised(text)
  local before, word, after = text:match('^(.-%s)%*(%a[%a -]*%a)%*(.*)')
  if not before then return {pandoc.Str(text)} end
  return List {pandoc.Str(before), pandoc.Emph(word)} .. emphasised(after)
end

local function inlines(text)
  local result = List()
  for words, code in (text .. '``'):gmatch('([^`]*)`([^`]*)`') do
    for before, name in (words .. '\nkn_'):gmatch('(.-)\n?%f[%w_](kn_[%w_]*)') do
      result:extend(emphasised(before))
      if name ~= 'kn_' then result:insert(pandoc.Code(name)) end
    end
    if code ~= '' then result:insert(pandoc.Code(code)) end
  end
  return result
end

-- What a line of a comment starts, and its text. A deeper line goes on with a list's item.
local function classify(line, last)
  if line == '' then return 'gap', '' end
  if last and (last.kind == 'item' or last.kind == 'term') and line:match('^    ') then
    return 'more', line:match('^%s*(.*)')
  end
  if line:match('^    ') then return 'code', line:sub(5) end
  if line:match('^ *%- ') then return 'item', line:match('^ *%- (.*)') end
  if line:match('^  +%S.-  +%S') then return 'term', (line:gsub('^ +(%S.-)  +', '`%1`: ', 1)) end
  return last and last.kind == 'words' and 'more' or 'words', line
end

local function paragraphs_of(lines)
  local found = List()
  for _, line in ipairs(lines) do
    local last = found[#found]
    local kind, text = classify(line, last)
    if kind == 'more' or (kind == 'code' and last and last.kind == 'code') then
      last.text = last.text .. (kind == 'more' and ' ' or '\n') .. text
    else
      found:insert {kind = kind, text = text}
    end
  end
  return found
end

local function prose(lines)
  local blocks, items = List(), List()
  for _, part in ipairs(paragraphs_of(lines .. {''})) do
    if part.kind == 'item' or part.kind == 'term' then
      items:insert {pandoc.Plain(inlines(part.text))}
    elseif #items > 0 then
      blocks:insert(pandoc.BulletList(items))
      items = List()
    end
    if part.kind == 'words' then blocks:insert(pandoc.Para(inlines(part.text))) end
    if part.kind == 'code' then
      blocks:insert(pandoc.CodeBlock(part.text, {class = part.text:find(';') and 'c' or 'text'}))
    end
  end
  return blocks
end

local function is_plumbing(line)
  return line:match('^#%s*pragma') or line:match('^#%s*include') or line:match('^KN_KERNEL')
    or line:match('^KN_C_') or line:match('^// clang%-format') or line:match('^// NOLINT')
end

-- A header as a list of {exercise}, or of {comment, code}. Only a blank line between two
-- declarations, and not one inside braces, ends an entry.
local function entries_of(path)
  local entries, entry, depth = List(), nil, 0
  for _, line in ipairs(files.lines(files.read(path))) do
    local comment, exercise = line:match('^/// ?(.*)'), line:match('^// Exercise: (.*)')
    if exercise then
      entries:insert {exercise = exercise}
    elseif line == '' and depth == 0 then
      entry = nil
    elseif not is_plumbing(line) then
      if not entry or (comment and #entry.code > 0) then
        entry = {comment = List(), code = List()}
        entries:insert(entry)
      end
      (comment and entry.comment or entry.code):insert(comment or line)
      for brace in line:gsub('//.*', ''):gmatch('[{}]') do
        depth = depth + (brace == '{' and 1 or -1)
      end
    end
  end
  return entries
end

-- The functions, types and macros that start at the margin.
local function declared_in(lines)
  local names = List()
  for _, whole in ipairs(lines) do
    local line = whole:gsub('^__attribute__%b() ', ''):gsub('KN_PRINTF%b() ', '')
    names:insert(line:match('^#define (KN_[%w_]+)') or line:match('^%a[^(=]-(kn_[%w_]+)%(')
      or line:match('^typedef .*%(%*(Kn%w+)%)') or line:match('^[}t].* (Kn%w+);')
      or line:match('^struct (Kn%w+) {'))
  end
  return names
end

-- A prototype goes on one line, for the page to wrap at its own width.
local function unwrapped(lines)
  local text = table.concat(lines, '\n')
  return text:find('[{#/]') and text or (text:gsub(',\n +', ', '))
end

local function entry_block(entry, page)
  local blocks = List()
  if #entry.code > 0 then
    local anchors = declared_in(entry.code):filter(function(name)
      return not reference.places[name]
    end)
    for _, name in ipairs(anchors) do reference.places[name] = page .. '.html#' .. name end
    blocks:insert(pandoc.Plain(anchors:map(function(name) return pandoc.Span({}, {id = name}) end)))
    blocks:insert(pandoc.CodeBlock(unwrapped(entry.code), {class = 'c'}))
  end
  return pandoc.Div(blocks .. prose(entry.comment), {class = #entry.code > 0 and 'entry' or 'lead'})
end

-- The blocks for these headers, on the page of that name.
function reference.blocks(paths, page)
  local blocks = List()
  for _, path in ipairs(paths) do
    local name = path:match('[^/]*$')
    blocks:insert(pandoc.Header(2, {pandoc.Str(name)}, {id = name}))
    reference.places[path] = page .. '.html#' .. name
    for _, entry in ipairs(entries_of(path)) do
      local exercise = entry.exercise
      blocks:insert(exercise and pandoc.Header(3, 'Exercise: ' .. exercise, {id = exercise})
        or entry_block(entry, page))
    end
  end
  return blocks
end

-- A module's headers: the one that includes the others, then those in the order of its sources.
function reference.headers_of(folder)
  local paths = List {folder .. folder:match('%d%d_(.*)/') .. '.h'}
  local sources = files.read(folder .. 'module.json'):match('"sources": (%b[])')
  local wanted = List()
  for name in sources:gmatch('([%w_]+)%.c') do wanted:insert(folder .. name .. '.h') end
  for _, path in ipairs(wanted .. files.matching(folder .. '*.h')) do
    if not paths:includes(path) then paths:insert(path) end
  end
  return paths:filter(files.read)
end

return reference
