-- Signs beside the changed lines that no test ran. They move with the text as the user types.
local files = require("acp-agent.files")
local state = require("acp-agent.state")

local M = { SIGN = "○" }

local namespace = vim.api.nvim_create_namespace("acp-agent.unrun")
local drawn ---@type table? the review that the files' signs are from

local function sign(buf, span)
  for line = span.start, math.min(span["end"], vim.api.nvim_buf_line_count(buf)) do
    local mark = { sign_text = M.SIGN, sign_hl_group = "AcpAgentWarn", invalidate = true }
    vim.api.nvim_buf_set_extmark(buf, namespace, line - 1, 0, mark)
  end
end

--- Mark a buffer that holds a copy of the file.
function M.put(buf, review, path)
  for _, span in ipairs(review.unrun) do
    if span.path == path then
      sign(buf, span)
    end
  end
end

function M.draw()
  if drawn == state.review then
    return
  end
  drawn = state.review
  for _, buf in ipairs(files.buffers()) do
    vim.api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  end
  for _, span in ipairs(drawn and drawn.unrun or {}) do
    local buf = files.buffer_of(span.path)
    if buf then
      sign(buf, span)
    end
  end
end

---@return boolean whether the buffer's file has lines to mark
function M.concern(buf)
  return vim.iter(state.review and state.review.unrun or {}):any(function(span)
    return files.buffer_of(span.path) == buf
  end)
end

return M
