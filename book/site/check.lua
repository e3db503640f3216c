-- What can go stale in a page: links, listings, names, commands, and a chapter's parts.
local files = require 'files'
local List, stringify = pandoc.List, pandoc.utils.stringify
local check = {}

-- At this many columns, a drawing in text still fits a phone in letters that can be read.
check.WIDEST_DRAWING = 56
-- Tests take the listings out of these pages, and run them as a reader would.
local FOLLOWED = {['book/start.md'] = true, ['docs/grading.md'] = true}
local SECTIONS = {'the-exercises', 'what-it-costs', 'in-pytorch', 'when-it-goes-wrong', 'questions'}

local function squeezed(text) return (text:gsub('%s+', ' '):gsub('^ ', ''):gsub(' $', '')) end

local headers = files.joined('modules/*/*.h runtime/*.h runtime/*/*.h')
local compiled = squeezed(headers .. files.joined('book/worked/* examples/*/*.c'))
local code = headers .. files.joined('grader/*.[ch] grader/*/*.[ch] modules/*/tests/shared/*.h '
  .. 'runtime/*.c runtime/*/*/*.h book/worked/* examples/*/*.c')
local names, targets, options = {}, {}, {}
for name in code:gmatch('[%w_]+') do names[name] = true end
for kernel in headers:gmatch('KN_KERNEL%(([%w_]+)%)') do names['kn_launch_' .. kernel] = true end
for line in files.joined('mk/*.mk'):gsub('\\\n', ''):gmatch('[^\n]+') do
  local rule = line:match('^%.PHONY:(.*)') or line:match('^COMMANDS :=(.*)') or ''
  for target in rule:gmatch('%S+') do targets[target] = true end
end
for fuzzer in table.concat(files.matching('tests/fuzz/*'), ' '):gmatch('([%l_]+)_fuzz') do
  targets['fuzz-' .. fuzzer] = true
end
for option in files.read('mk/options.mk'):gmatch('%u[%u%d_]*') do options[option] = true end

local anchors = {}
local function anchors_of(path)
  if not anchors[path] then
    anchors[path] = {}
    files.markdown(path):walk {Header = function(h) anchors[path][h.identifier] = true end}
  end
  return anchors[path]
end

local function check_link(path, target)
  if target:match('^%a+:') then return end
  local file, anchor = target:match('^([^#]*)#?(.*)')
  file = file == '' and path or files.resolve(path, file)
  if not files.read(file) or (anchor ~= '' and not anchors_of(file)[anchor]) then
    files.complain(path, 'broken link: %s', target)
  end
end

-- A listing may leave code out at a blank line.
local function check_listing(path, text)
  for part in (text .. '\n\n'):gmatch('(.-)\n%s*\n') do
    if not compiled:find(squeezed(part), 1, true) then
      files.complain(path, 'this listing is in no header, worked program or example:\n%s', part)
    end
  end
end

local function check_command(path, line)
  local words = line:gsub('#.*', ''):gsub("'.-'", ''):gsub('".-"', ''):match('^make (.*)') or ''
  local target = words:match('^%l[%l_.-]*')
  if target and not targets[target] then files.complain(path, 'no such command: %s', line) end
  for option in words:gmatch('(%u[%u%d_]*)=') do
    if not options[option] then files.complain(path, 'no such option: %s', line) end
  end
end

-- A name in lower case after kn_, such as kn_softmax, and a path in one of the source folders.
local function check_words(path, text)
  for name in text:gmatch('%f[%w_]kn_%l[%l%d_]*%w%f[^%w_]') do
    if not names[name] then files.complain(path, 'no such function: %s', name) end
  end
  local folder = text:match('^(%l+)/[%l%d_./-]*$')
  local ours = List {'book', 'bench', 'examples', 'grader', 'mk', 'modules', 'runtime', 'scripts'}
  if ours:includes(folder) and not files.read(text) then
    files.complain(path, 'no such file: %s', text)
  end
end

function check.columns(text)
  local widest = 0
  for _, line in ipairs(files.lines(text)) do widest = math.max(widest, utf8.len(line)) end
  return widest
end

local function check_block(path, block)
  local kind = block.classes[1]
  if (kind == 'c' or kind == 'cuda') and not FOLLOWED[path] then
    check_listing(path, block.text)
  end
  if kind == 'sh' then
    for _, line in ipairs(files.lines(block.text)) do check_command(path, line) end
  end
  if not path:match('^book/') then return end
  if not kind or (kind == 'text' and check.columns(block.text) > check.WIDEST_DRAWING) then
    files.complain(path, 'a block needs a language, and text at most %d columns:\n%s',
      check.WIDEST_DRAWING, files.lines(block.text)[1])
  end
end

local function check_chapter(path, shown)
  for _, section in ipairs(SECTIONS) do
    if not anchors_of(path)[section] then files.complain(path, 'no section #%s', section) end
  end
  for _, folder in ipairs {'diagrams', 'figures'} do
    if not shown[folder] then files.complain(path, 'it shows nothing from %s/', folder) end
  end
  for _, folder in ipairs {'worked', 'plots', 'costs'} do
    local program = path:gsub('^book/(.*)%.md$', 'book/' .. folder .. '/%1.c')
    if not files.read(program) then files.complain(path, '%s is missing', program) end
  end
end

local pictures = {}

function check.page(path)
  local shown = {}
  files.markdown(path):walk {
    Link = function(link) check_link(path, link.target) end,
    Image = function(image)
      check_link(path, image.src)
      if stringify(image.caption) == '' then files.complain(path, '%s has no text', image.src) end
      shown[image.src:match('^%l*')], pictures[files.resolve(path, image.src)] = true, true
    end,
    Code = function(span)
      check_command(path, span.text)
      check_words(path, span.text)
    end,
    CodeBlock = function(block) check_block(path, block) end,
  }
  if path:match('^book/%d%d_') then check_chapter(path, shown) end
end

-- After every page.
function check.pictures()
  for _, path in ipairs(files.matching('book/diagrams/* book/figures/*.png')) do
    if not pictures[path] then files.complain(path, 'no page shows it') end
  end
end

return check
