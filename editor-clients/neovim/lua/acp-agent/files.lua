-- Serves the user's buffers to the agent. A file that is not open is the agent's to read and write.
-- Invariant: a buffer ends up with every edit and every keystroke, whichever came first.
local text = require("acp-agent.text")

local M = {}

local NOT_FOUND = -32002

--- What the agent read last, and so makes its next edit for. The user may have typed since.
local given = {} ---@type table<integer, { lines: string[], unsaved: boolean }>
--- What it has just written to an unsaved buffer. It reads that back, and later keys are not its own.
local written = {} ---@type table<integer, string[]>

local function lines_of(buf)
  return vim.api.nvim_buf_get_lines(buf, 0, -1, true)
end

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
  local hunks = text.hunks(lines_of(buf), new)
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

--- Save the agent's text alone. Keys that came while it was on its way stay unsaved.
local function save_only(buf, content)
  local whole, cursors = lines_of(buf), {}
  if vim.deep_equal(whole, text.lines(content)) then
    return save(buf, vim.endswith(content, "\n"))
  end
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    cursors[win] = vim.api.nvim_win_get_cursor(win)
  end
  replace(buf, text.lines(content))
  save(buf, vim.endswith(content, "\n"))
  replace(buf, whole)
  for win, cursor in pairs(cursors) do
    vim.api.nvim_win_set_cursor(win, cursor)
  end
end

---@param reply acp.Reply
function M.read(params, reply)
  local buf = M.buffer_of(params.path)
  if not buf then
    return reply.error(NOT_FOUND, "The file is not open in Neovim.")
  end
  refresh(buf)
  given[buf] = { lines = written[buf] or lines_of(buf), unsaved = vim.bo[buf].modified }
  written[buf] = nil
  local first = params.line or 1
  local lines = vim.list_slice(given[buf].lines, first, params.limit and first + params.limit - 1)
  reply.result({ content = text.join(lines, vim.bo[buf].eol) })
end

--- A buffer with the user's unsaved typing gets the edit, and stays theirs to save.
---@param reply acp.Reply
function M.write(params, reply)
  local buf = M.buffer_of(params.path)
  if not buf or not vim.bo[buf].modifiable or vim.bo[buf].readonly then
    return reply.error(NOT_FOUND, "The file is not open for editing in Neovim.")
  end
  local seen = given[buf] or { lines = lines_of(buf), unsaved = vim.bo[buf].modified }
  local merged = text.merge(seen.lines, text.lines(params.content), lines_of(buf))
  if not merged then
    return reply.error(NOT_FOUND, "The user has just typed in the lines of this edit.")
  end
  given[buf] = nil
  vim.api.nvim_buf_call(buf, function()
    replace(buf, merged)
    if seen.unsaved then
      written[buf] = text.lines(params.content)
    else
      save_only(buf, params.content)
    end
  end)
  reply.result(vim.empty_dict())
end

return M
