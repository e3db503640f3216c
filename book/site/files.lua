-- The checkout's files, and the list of what is wrong with them.
local List = pandoc.List
local files = {problems = List()}

-- nil if there is no such file. A folder reads as "".
function files.read(path)
  local file = io.open(path, 'rb')
  if not file then return nil end
  local text = file:read('a') or ''
  file:close()
  return text
end

function files.write(path, text)
  local file = assert(io.open(path, 'wb'))
  assert(file:write(text))
  assert(file:close())
end

function files.lines(text)
  local lines = List()
  for line in text:gmatch('([^\n]*)\n?') do lines:insert((line:gsub('\r$', ''))) end
  while lines[#lines] == '' do lines:remove() end
  return lines
end

-- The files that match shell patterns, in order.
function files.matching(patterns)
  local script = 'for f in ' .. patterns .. '; do [ ! -f "$f" ] || echo "$f"; done'
  return files.lines(pandoc.pipe('env', {'LC_ALL=C', 'sh', '-c', script}, ''))
end

function files.joined(patterns)
  return table.concat(files.matching(patterns):map(files.read), '\n')
end

-- The path from the root that `target` means in the file `from`.
function files.resolve(from, target)
  local parts = List()
  for part in (from:gsub('[^/]*$', '') .. target):gmatch('[^/]+') do
    if part == '..' and #parts > 0 then
      parts:remove()
    elseif part ~= '.' then
      parts:insert(part)
    end
  end
  return table.concat(parts, '/')
end

function files.markdown(path)
  return pandoc.read(assert(files.read(path), path .. ' is missing'), 'gfm-tex_math_dollars-emoji')
end

function files.complain(path, format, ...)
  files.problems:insert(path .. ': ' .. format:format(...))
end

return files
