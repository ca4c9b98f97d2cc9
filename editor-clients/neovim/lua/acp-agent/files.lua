-- Serves the user's buffers to the agent. A file that is not open is the agent's to read and write.
local text = require("acp-agent.text")

local M = {}

local NOT_FOUND = -32002

function M.buffers()
  return vim.tbl_filter(function(buf)
    return vim.api.nvim_buf_is_loaded(buf) and vim.bo[buf].buftype == ""
  end, vim.api.nvim_list_bufs())
end

local function real(path)
  return vim.uv.fs_realpath(path) or path
end

---@return integer? buf
function M.buffer_of(path)
  local wanted = real(path)
  return vim.iter(M.buffers()):find(function(buf)
    return real(vim.api.nvim_buf_get_name(buf)) == wanted
  end)
end

--- Reload a buffer that is behind its file, where Neovim can do so without asking.
local function refresh(buf)
  local autoread = vim.bo[buf].autoread
  if autoread == nil then
    autoread = vim.go.autoread
  end
  if autoread and not vim.bo[buf].modified and vim.uv.fs_stat(vim.api.nvim_buf_get_name(buf)) then
    vim.cmd("silent! checktime " .. buf)
  end
end

function M.refresh_all()
  vim.iter(M.buffers()):each(refresh)
end

--- Touch only the lines that differ, so that marks and cursors stay; and make it one undo step.
local function replace(buf, new)
  local function end_undo_step()
    vim.bo[buf].undolevels = vim.bo[buf].undolevels
  end
  local hunks = text.hunks(vim.api.nvim_buf_get_lines(buf, 0, -1, true), new)
  end_undo_step()
  for index = #hunks, 1, -1 do
    local old_start, old_count, new_start, new_count = unpack(hunks[index])
    local first = old_count == 0 and old_start or old_start - 1
    local lines = vim.list_slice(new, new_start, new_start + new_count - 1)
    vim.api.nvim_buf_set_lines(buf, first, first + old_count, true, lines)
  end
  end_undo_step()
end

--- What was approved is what is saved: no formatter runs, and no last line break is added.
local function save(buf, eol)
  local fixeol = vim.bo[buf].fixeol
  vim.bo[buf].eol, vim.bo[buf].fixeol = eol, false
  local saved = pcall(vim.cmd, "silent noautocmd keepalt lockmarks write! ++p")
  vim.bo[buf].fixeol = fixeol
  if saved then
    vim.api.nvim_exec_autocmds("BufWritePost", { buffer = buf, modeline = false })
  end
end

---@param reply acp.Reply
function M.read(params, reply)
  local buf = M.buffer_of(params.path)
  if not buf then
    return reply.error(NOT_FOUND, "The file is not open in Neovim.")
  end
  refresh(buf)
  local first = (params.line or 1) - 1
  local lines =
    vim.api.nvim_buf_get_lines(buf, first, params.limit and first + params.limit or -1, false)
  reply.result({ content = text.join(lines, vim.bo[buf].eol) })
end

--- A buffer with the user's unsaved typing gets the edit, and stays theirs to save.
---@param reply acp.Reply
function M.write(params, reply)
  local buf = M.buffer_of(params.path)
  if not buf or not vim.bo[buf].modifiable or vim.bo[buf].readonly then
    return reply.error(NOT_FOUND, "The file is not open for editing in Neovim.")
  end
  local unsaved = vim.bo[buf].modified
  vim.api.nvim_buf_call(buf, function()
    replace(buf, text.lines(params.content))
    if not unsaved then
      save(buf, vim.endswith(params.content, "\n"))
    end
  end)
  reply.result(vim.empty_dict())
end

return M
