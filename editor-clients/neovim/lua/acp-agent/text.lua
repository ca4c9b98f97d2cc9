-- Text, lines and paths.
local M = {}

---@return string[] lines as a buffer would hold them
function M.lines(text)
  return vim.split((text:gsub("\n$", "")), "\n", { plain = true })
end

---@param eol boolean whether the last line ends in a line break
function M.join(lines, eol)
  local text = table.concat(lines, "\n")
  return text .. (eol and text ~= "" and "\n" or "")
end

function M.one_line(text)
  return (text:gsub("%c+", " "))
end

--- At most `width` screen cells of it, ending in an ellipsis if it was longer.
function M.clip(line, width)
  line = line:gsub("%z", " ") -- Vim's functions take a string with NUL for a blob.
  if vim.fn.strdisplaywidth(line) <= width then
    return line
  end
  line = vim.fn.strcharpart(line, 0, width - 1)
  while line ~= "" and vim.fn.strdisplaywidth(line) >= width do
    line = vim.fn.strcharpart(line, 0, vim.fn.strchars(line) - 1)
  end
  return line .. "…"
end

function M.count(number, noun)
  return ("%d %s%s"):format(number, noun, number == 1 and "" or "s")
end

---@return integer[][] hunks each the start and count in `old`, then in `new`
function M.hunks(old, new)
  local diff = vim.text and vim.text.diff or vim.diff
  local function whole(lines)
    return #lines == 0 and "" or table.concat(lines, "\n") .. "\n"
  end
  return diff(whole(old), whole(new), { result_type = "indices", algorithm = "histogram" })
end

--- Both sides' changes to `base`.
---@return string[]? lines nil if they change the same lines
function M.merge(base, ours, theirs)
  local edits = {}
  for _, side in ipairs({ ours, theirs }) do
    for _, hunk in ipairs(M.hunks(base, side)) do
      local first = hunk[2] == 0 and hunk[1] or hunk[1] - 1
      local lines = vim.list_slice(side, hunk[3], hunk[3] + hunk[4] - 1)
      table.insert(edits, { first = first, after = first + hunk[2], lines = lines })
    end
  end
  table.sort(edits, function(a, b)
    return a.first < b.first or a.first == b.first and a.after < b.after
  end)
  local merged, done = {}, 0
  for _, edit in ipairs(edits) do
    if edit.first < done then
      return nil
    end
    vim.list_extend(merged, base, done + 1, edit.first)
    vim.list_extend(merged, edit.lines)
    done = edit.after
  end
  return vim.list_extend(merged, base, done + 1)
end

--- The path as the user knows it: relative, if it is inside `root`.
function M.label(path, root)
  local inside = root and vim.startswith(path, root .. "/")
  return M.one_line(inside and path:sub(#root + 2) or path)
end

function M.notify(message, level)
  vim.notify("acp-agent: " .. message, level or vim.log.levels.INFO)
end

return M
