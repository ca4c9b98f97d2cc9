-- Rows: lines of styled text, and how they get into a buffer or a window bar.
-- Invariant: a chunk's text is shown as it is; nothing in it is a format or a command.

---@alias acp.Chunk { [1]: string, [2]: string? } text, and a highlight without its AcpAgent prefix

---@class acp.Row
---@field [integer] acp.Chunk
---@field fill? string the whole line's highlight
---@field bar? string the highlight of a bar in the margin
---@field glimpse? boolean its last chunk is cut at the window's edge, instead of wrapping
---@field folded? boolean it stands for more than it shows
---@field cover? string shown in place of the text
---@field place? fun(): acp.Place? where <CR> leads
---@field diff? table the diff that <CR> opens
---@field changed? string the file whose review <CR> opens
---@field entry? acp.Entry the entry that the row folds

local M = {}

local namespace = vim.api.nvim_create_namespace("acp-agent")

---@param row acp.Row
function M.text(row)
  local pieces = {}
  for index, chunk in ipairs(row) do
    pieces[index] = chunk[1]
  end
  return (table.concat(pieces):gsub("\n", " "))
end

---@param chunks acp.Chunk[]
function M.bar(chunks)
  local pieces = {}
  for index, chunk in ipairs(chunks) do
    local style = chunk[2] and ("%%#AcpAgent%s#"):format(chunk[2]) or ""
    pieces[index] = style .. chunk[1]:gsub("%c", " "):gsub("%%", "%%%%") .. "%*"
  end
  return table.concat(pieces)
end

--- Put a coloured bar down the side of the rows.
---@param rows acp.Row[]
function M.card(rows, style)
  for _, row in ipairs(rows) do
    row.bar = style
  end
  return rows
end

local function decorate(buf, line, row)
  local column = 0
  for _, chunk in ipairs(row) do
    if chunk[2] then
      local mark = { end_col = column + #chunk[1], hl_group = "AcpAgent" .. chunk[2] }
      vim.api.nvim_buf_set_extmark(buf, namespace, line, column, mark)
    end
    column = column + #chunk[1]
  end
  if row.fill then
    local mark = { line_hl_group = "AcpAgent" .. row.fill }
    if row.cover then
      local padded = row.cover .. (" "):rep(column - #row.cover)
      mark.virt_text = { { padded, { "AcpAgentMuted", mark.line_hl_group } } }
      mark.virt_text_pos = "overlay"
    end
    vim.api.nvim_buf_set_extmark(buf, namespace, line, 0, mark)
  end
end

local function look_alike(one, other)
  if one == other then
    return true
  elseif #one ~= #other or one.fill ~= other.fill or one.bar ~= other.bar then
    return false
  end
  for index, chunk in ipairs(one) do
    if chunk[1] ~= other[index][1] or chunk[2] ~= other[index][2] then
      return false
    end
  end
  return true
end

--- Make a buffer that shows `old` show `new`, touching only the lines between their common ends.
---@param old acp.Row[]
---@param new acp.Row[]
function M.paint(buf, old, new)
  local head, tail, shorter = 0, 0, math.min(#old, #new)
  while head < shorter and look_alike(old[head + 1], new[head + 1]) do
    head = head + 1
  end
  while head + tail < shorter and look_alike(old[#old - tail], new[#new - tail]) do
    tail = tail + 1
  end
  if head + tail == #old and #old == #new then
    return
  end
  local changed = vim.list_slice(new, head + 1, #new - tail)
  local stop = tail == 0 and -1 or #old - tail
  vim.api.nvim_buf_clear_namespace(buf, namespace, head, stop)
  vim.bo[buf].modifiable = true
  vim.api.nvim_buf_set_lines(buf, head, stop, false, vim.tbl_map(M.text, changed))
  vim.bo[buf].modifiable = false
  for index, row in ipairs(changed) do
    decorate(buf, head + index - 1, row)
  end
end

return M
