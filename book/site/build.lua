-- Checks every Markdown file, and writes the site to out/book/. Pandoc runs this: `make site`.
package.path = 'book/site/?.lua'
local files, check = require 'files', require 'check'
local reference, render = require 'reference', require 'render'
local List, stringify = pandoc.List, pandoc.utils.stringify

local OUT = 'out/book/'
local GIVEN = {
  {'runtime', 'The runtime', 'runtime/*.h'},
  {'formats', 'File formats', 'runtime/formats/*.h'},
  {'display', 'Plots and progress', 'runtime/display/*.h'},
  {'cuda', 'CUDA', 'runtime/cuda/*.h'},
}

local function markdown_page(path, part)
  local blocks = files.markdown(path).blocks
  local name = path:gsub('^book/', ''):gsub('/?README%.md$', ''):gsub('%.md$', ''):gsub('/', '-')
  return {path = path, part = part, name = name == '' and 'index' or name, blocks = blocks,
    title = stringify(blocks[1])}
end

-- The files that `index` links to in lists and tables, under the heading that each stands below.
local function listed_pages(index, keep)
  local pages, part = List(), nil
  for _, block in ipairs(files.markdown(index).blocks) do
    if block.t == 'Header' then part = stringify(block) end
    if block.t == 'BulletList' or block.t == 'Table' then
      block:walk {Link = function(link)
        local path = files.resolve(index, link.target)
        if path:match(keep) and files.read(path) then pages:insert(markdown_page(path, part)) end
      end}
    end
  end
  return pages
end

local function reference_pages()
  local pages = List()
  for _, readme in ipairs(files.matching('modules/*/README.md')) do
    local page = markdown_page(readme, 'API reference')
    page.blocks:extend(reference.blocks(reference.headers_of(readme:match('.*/')), page.name))
    pages:insert(page)
  end
  for _, given in ipairs(GIVEN) do
    local name, title, headers = 'given-' .. given[1], given[2], files.matching(given[3])
    pages:insert {path = headers[1], part = 'API reference', name = name, title = title,
      blocks = List {pandoc.Header(1, title, {id = name})} .. reference.blocks(headers, name)}
  end
  return pages
end

local function link_to(page, attributes)
  return pandoc.Link(page.title, page.name .. '.html', '', attributes or {})
end

local function section_list(page)
  return pandoc.BulletList(List(page.blocks)
    :filter(function(block) return block.t == 'Header' and block.level == 2 end)
    :map(function(h) return {pandoc.Plain {pandoc.Link(stringify(h), '#' .. h.identifier)}} end))
end

-- Every page under its part, with the sections of the current one.
local function contents(pages, current)
  local blocks, items = List(), List()
  for i, page in ipairs(pages) do
    local item = List {pandoc.Plain {link_to(page, {['aria-current'] = tostring(page == current)})}}
    items:insert(page == current and item .. {section_list(page)} or item)
    if i == #pages or pages[i + 1].part ~= page.part then
      blocks:extend {pandoc.Para(page.part), pandoc.BulletList(items)}
      items = List()
    end
  end
  return blocks
end

local function write_page(pages, i, names)
  local page, turns = pages[i], List()
  if pages[i - 1] then turns:insert(link_to(pages[i - 1], {rel = 'prev'})) end
  if pages[i + 1] then turns:insert(link_to(pages[i + 1], {rel = 'next'})) end
  local parts = {title = {pandoc.Plain(page.title)}, contents = contents(pages, page),
    body = render.blocks(page, names), turns = {pandoc.Plain(turns)}}
  local html = files.read('book/site/page.html'):gsub('%$(%l+)%$', function(part)
    return render.html(parts[part], page.path)
  end)
  files.write(OUT .. page.name .. '.html', html)
end

local function write_site(pages)
  local names, rows = {}, List()
  pandoc.pipe('sh', {'-c', 'rm -rf "$0" && mkdir -p "$0" && '
    .. 'cp -R book/site/assets/. book/diagrams book/figures "$0"', OUT}, '')
  for _, page in ipairs(pages) do names[page.path] = page.path:match('%.md$') and page.name end
  for i, page in ipairs(pages) do
    write_page(pages, i, names)
    rows:extend(render.search_rows(page))
  end
  files.write(OUT .. 'sections.js', 'const sections = [\n' .. table.concat(rows, ',\n') .. '];\n')
  for _, path in ipairs(files.matching('book/*.md docs/*.md')) do
    if not names[path] then files.complain(path, 'no table of contents lists it') end
  end
end

local pages = List {markdown_page('book/README.md', 'Before you start')}
  .. listed_pages('book/README.md', '^book/.*%.md$') .. reference_pages()
  .. listed_pages('README.md', '^[de][ox].*%.md$')
write_site(pages)
files.matching('*.md book/*.md docs/*.md datasets/*.md grader/*.md examples/*/*.md '
  .. 'modules/*/*.md modules/*/tests/*.md'):map(check.page)
check.pictures()
if #files.problems > 0 then
  io.stderr:write(table.concat(files.problems, '\n'), '\n')
  os.exit(1)
end
print(('%d pages: open %sindex.html'):format(#pages, OUT))
