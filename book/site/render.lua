-- A page's Markdown as HTML that suits a phone, and as entries for the search.
local files, check, reference = require 'files', require 'check', require 'reference'
local List, stringify = pandoc.List, pandoc.utils.stringify
local render = {}

local UNBROKEN_SPACE = pandoc.Str('\u{a0}')

-- A file that is not on the site loses its link and keeps its words.
local function relink(link, page, names)
  if link.target:match('^%a+:') or link.target:match('^#') then return link end
  local file, anchor = link.target:match('^([^#]*)(.*)')
  file = files.resolve(page.path, file)
  local target = names[file] and names[file] .. '.html' .. anchor or reference.places[file]
  return target and pandoc.Link(link.content, target) or link.content
end

-- Pandoc lets every pair of brackets stretch, and browsers then leave room around them. Braces
-- keep those apart that have no \left or \right.
local function firm(formula)
  return (formula:gsub('(\\?%a*)([()])', function(before, bracket)
    if before ~= '\\left' and before ~= '\\right' then return before .. '{' .. bracket .. '}' end
  end))
end

local function escaped(text) return (text:gsub('&', '&amp;'):gsub('<', '&lt;')) end

-- Text in columns. Where a line is too long, its last cells move down whole.
local function in_cells(text)
  local lines = files.lines(text):map(function(line)
    local cells = escaped(line):gsub('(%S.-)%f[ \0](  +)', '<span class="cell">%1</span>%2')
      :gsub('(</span> +)([^< ][^<]*)$', '%1<span class="cell">%2</span>')
    return ('<span class="line" style="--indent: 0">%s</span>'):format(cells)
  end)
  return pandoc.RawBlock('html', '<pre><code>' .. table.concat(lines, '\n') .. '</code></pre>')
end

-- A drawing is shrunk to fit, by its width in columns. Any other block wraps.
local function lay_out(block)
  local kind, columns = block.classes[1] or 'text', check.columns(block.text)
  if kind == 'math' then return pandoc.Para {pandoc.Math('DisplayMath', firm(block.text))} end
  if kind == 'text' and columns <= check.WIDEST_DRAWING then
    return pandoc.Div(block, {class = 'drawing', style = '--columns: ' .. columns})
  end
  if kind == 'text' then return in_cells(block.text) end
  local languages = {c = 'c', cuda = 'c', sh = 'bash', python = 'python', json = 'json'}
  return pandoc.CodeBlock(block.text, {class = languages[kind] or 'default'})
end

local function as_figure(paragraph)
  local image = #paragraph.content == 1 and paragraph.content[1]
  if not image or image.t ~= 'Image' then return nil end
  local picture = pandoc.Image(image.caption, image.src:gsub('^%.%./book/', ''), '')
  return pandoc.Div({pandoc.Plain {pandoc.Link({picture}, picture.src)}},
    {class = 'picture ' .. picture.src:match('^%l*')})
end

-- Short code stays on one line. A long name may break after a dot, a slash or an underscore.
local function with_breaks(code)
  if #code.text <= 20 then return pandoc.Code(code.text, {class = 'whole'}) end
  local html = escaped(code.text):gsub('(%w%w%w[_./=])%f[%w]', '%1<wbr>')
  return pandoc.RawInline('html', '<code>' .. html .. '</code>')
end

-- So does what is short and in brackets, such as a shape.
local function with_whole_brackets(words)
  local start
  for i, word in ipairs(words) do
    if word.t == 'Str' and word.text:find('%(') then start = i end
    if word.t == 'Str' and word.text:find('%)') and start then
      local short = #stringify(pandoc.Inlines {table.unpack(words, start, i)}) <= 16
      for j = start, i do
        if short and stringify(words[j]) == ' ' then words[j] = UNBROKEN_SPACE end
      end
      start = nil
    end
  end
  return words
end

-- A number stays on one line with its unit, and a table that is still too wide scrolls.
local function as_table(t)
  return pandoc.Div({t:walk {Plain = function(cell)
    if not stringify(cell):match('^[%d.,]+ [^%s]+$') then return nil end
    return cell:walk {Space = function() return UNBROKEN_SPACE end}
  end}}, {class = 'table', tabindex = '0'})
end

local function name_link(code)
  local place = reference.places[code.text:match('^[%w_/.]*')]
  return place and pandoc.Link({code}, place, '', {class = 'name'}) or code, false
end

-- The blocks, with `names` giving each file's page.
function render.blocks(page, names)
  return pandoc.Pandoc(page.blocks)
    :walk {Link = function(link) return relink(link, page, names) end}
    :walk {traverse = 'topdown', Code = name_link,
      Link = function(link) return link, false end, Header = function(h) return h, false end}
    :walk {CodeBlock = lay_out, Para = as_figure, Table = as_table}
    :walk {Code = with_breaks, Inlines = with_whole_brackets}
    .blocks
end

-- A line's indent becomes a margin, so that what wraps stays under the line's own start.
local function with_margins(html)
  return (html:gsub('(<span id="cb%d+%-%d+")><a [^>]*></a>( *)', function(start, indent)
    return ('%s style="--indent: %d">%s'):format(start, math.min(#indent, 8), indent)
  end))
end

function render.html(blocks, path)
  local html = pandoc.write(pandoc.Pandoc(blocks), 'html5', PANDOC_WRITER_OPTIONS)
  for formula in html:gmatch('<span class="math[^>]*>(.-)</span>') do
    files.complain(path, 'this formula does not parse: %s', formula)
  end
  -- Pandoc 3 leaves no room around a name such as log, unless it is marked as an operator.
  return with_margins((html:gsub('<mi[^>]*>(%a+)</mi><mo>&#8289;</mo>',
    '<mo lspace="0.17em" rspace="0.17em">%1</mo>')))
end

local function quoted(text)
  return '"' .. text:gsub('[%c ]+', ' '):gsub('["\\]', '\\%0') .. '"'
end

local function words_of(block)
  return pandoc.write(pandoc.Pandoc {block}:walk {
    Math = function() return {} end,
    Table = function(t) return pandoc.Para(stringify(t:walk {
      Plain = function(cell) return pandoc.Plain(cell.content .. {pandoc.Space()}) end})) end,
  }, 'plain', {wrap_text = 'none'})
end

-- Rows of [address, page, heading, text] in JavaScript: one for each section or declaration.
function render.search_rows(page)
  local rows = List()
  for _, block in ipairs(page.blocks) do
    local names = block.t == 'Div' and block.classes[1] == 'entry' and block.content[1].content
    if block.t == 'Header' then
      rows:insert {anchor = block.identifier, heading = stringify(block), text = ''}
    elseif names and #names > 0 then
      local ids = List(names):map(function(span) return span.identifier end)
      rows:insert {anchor = ids[1], heading = table.concat(ids, ', '), text = words_of(block)}
    else
      rows[#rows].text = rows[#rows].text .. ' ' .. words_of(block)
    end
  end
  return rows:map(function(row)
    local fields = List {page.name .. '.html#' .. row.anchor, page.title, row.heading, row.text}
    return '[' .. table.concat(fields:map(quoted), ',') .. ']'
  end)
end

return render
