-- The side panel: the chat above, the prompt below. Its buffers outlive its windows.
local config = require("acp-agent.config")
local keys = require("acp-agent.ui.keys")
local markdown = require("acp-agent.ui.markdown")
local prompt = require("acp-agent.ui.prompt")
local rows = require("acp-agent.ui.rows")
local state = require("acp-agent.state")
local status = require("acp-agent.ui.status")
local text = require("acp-agent.text")
local transcript = require("acp-agent.ui.transcript")
local windows = require("acp-agent.ui.windows")

local M = {}

local PROMPT_HEIGHT = { least = 3, most = 12 }

local chat, input ---@type integer?, integer?
local shown = {} ---@type acp.Row[]

local function is_ours(win)
  local buf = vim.api.nvim_win_get_buf(win)
  return buf == chat or buf == input
end

local function is_theirs(win)
  return win ~= 0 and not is_ours(win) and vim.fn.win_gettype(win) ~= "popup"
end

---@return integer? win where the user edits: this window, the last one, or any
local function editing_window()
  local candidates = { vim.api.nvim_get_current_win(), vim.fn.win_getid(vim.fn.winnr("#")) }
  return vim.iter(vim.list_extend(candidates, vim.api.nvim_tabpage_list_wins(0))):find(function(win)
    return is_theirs(win) and vim.bo[vim.api.nvim_win_get_buf(win)].buftype == ""
  end)
end

---@return integer buf the one that the user is working on
function M.subject()
  return vim.api.nvim_win_get_buf(is_ours(0) and editing_window() or 0)
end

--- Move to a window where a file may be opened.
function M.leave()
  local win = editing_window()
  if win then
    vim.api.nvim_set_current_win(win)
  else
    vim.cmd(config.options.side == "right" and "topleft vnew" or "botright vnew")
  end
end

---@param place? acp.Place
function M.visit(place)
  if not (place and vim.uv.fs_stat(place.path)) then
    return text.notify("There is no file to open for that.")
  end
  M.leave()
  vim.cmd("normal! m'")
  local buf = vim.fn.bufadd(place.path)
  vim.bo[buf].buflisted = true
  vim.cmd("hide buffer " .. buf)
  vim.fn.cursor(place.line or 1, 1)
  vim.cmd("normal! ^zvzz")
end

local function fold()
  local entry = (shown[vim.fn.line(".")] or {}).entry
  if entry then
    local folded = vim.iter(entry.rows or {}):any(function(row)
      return row.folded
    end)
    while (shown[vim.fn.line(".") - 1] or {}).entry == entry and not folded do
      vim.cmd("normal! k")
    end
    entry.open, entry.rows = folded, nil
    M.draw(true)
  end
end

local function enter()
  local row = shown[vim.fn.line(".")] or {}
  if row.place then
    M.visit(row.place())
  elseif row.changed then
    require("acp-agent.ui.turn").open(row.changed)
  elseif not row.entry and state.questions[1] then
    require("acp-agent").review()
  elseif row.diff then
    require("acp-agent.ui.diff").browse(row.diff)
  else
    fold()
  end
end

local function bind_actions(buf)
  local agent = require("acp-agent")
  local actions = { close = M.close, help = keys.help }
  for name in pairs(config.options.keys) do
    actions[name] = actions[name] or agent[name]
  end
  local answers = require("acp-agent.answers")
  actions.accept, actions.reject = answers.accept_by_key, answers.reject_asking_why
  vim.b[buf].acp_agent_panel = true
  keys.bind(buf, actions)
end

local function create_chat()
  chat, shown = windows.scratch("chat"), {}
  vim.bo[chat].undolevels, vim.bo[chat].modifiable = -1, false
  -- Wrapped lines hang under the text, not under its mark.
  vim.bo[chat].formatlistpat = [[\v^\s*(\s*\d+ [-+] |[•│✓✗○◐·] |\d+\. )?]]
  bind_actions(chat)
  for key, action in pairs({ ["<CR>"] = enter, ["<Tab>"] = fold, za = fold }) do
    vim.keymap.set("n", key, action, { buffer = chat })
  end
  for _, key in ipairs({ "i", "a", "A", "o" }) do
    vim.keymap.set("n", key, "<Cmd>AcpAgent<CR>", { buffer = chat })
  end
  vim.bo[chat].filetype = "acp-agent"
end

local function create_input()
  input = prompt.create()
  bind_actions(input)
  if config.options.keys.cancel then
    vim.keymap.set("i", config.options.keys.cancel, function()
      return state.busy() and "<Cmd>AcpAgentCancel<CR>" or "<Esc>"
    end, { buffer = input, expr = true })
  end
  vim.bo[input].filetype = "acp-agent-prompt"
end

--- A card's bar is drawn in the margin, so that it goes on where a line wraps and is not yanked.
function M.margin()
  local bar = (shown[vim.v.lnum] or {}).bar
  return bar and rows.bar({ { "▌ ", bar } }) or "  "
end

function M.is_open()
  return windows.showing(chat) ~= nil
end

function M.close()
  if not vim.iter(vim.api.nvim_tabpage_list_wins(0)):any(is_theirs) then
    M.leave() -- The last window cannot close.
  end
  for _, win in ipairs(vim.api.nvim_tabpage_list_wins(0)) do
    if vim.api.nvim_win_is_valid(win) and is_ours(win) then
      vim.api.nvim_win_close(win, true)
    end
  end
end

local function split(buf, options)
  local win = vim.api.nvim_open_win(buf, false, options)
  windows.dress_as_text(win)
  windows.set(win, { winfixwidth = true })
  return win
end

--- Closing either half closes the other.
local function pair(one, other)
  vim.api.nvim_create_autocmd("WinClosed", {
    pattern = { tostring(one), tostring(other) },
    once = true,
    callback = vim.schedule_wrap(function()
      pcall(vim.api.nvim_win_close, one, true)
      pcall(vim.api.nvim_win_close, other, true)
      state.changed()
    end),
  })
end

--- The share of the screen that the options ask for. Some room is always left for the code.
local function wanted_width()
  local width = config.options.width
  width = width < 1 and math.max(width * vim.o.columns, 36) or width
  return math.floor(math.min(width, vim.o.columns * 0.8))
end

--- Until the screen's size changes, the user's own resizing stands.
local function follow_screen(win)
  if vim.w[win].acp_agent_columns ~= vim.o.columns then
    vim.w[win].acp_agent_columns = vim.o.columns
    vim.api.nvim_win_set_width(win, wanted_width())
  end
end

--- Show the panel in this tab page, and leave the cursor where it is.
function M.open()
  if windows.showing(chat) and windows.showing(input) then
    return
  end
  M.close()
  if not windows.is_alive(chat) then
    create_chat()
  end
  if not windows.is_alive(input) then
    create_input()
  end
  local above = split(chat, { split = config.options.side, win = -1, width = wanted_width() })
  local below = split(input, { split = "below", win = above, height = PROMPT_HEIGHT.least })
  windows.set(below, { winfixheight = true })
  windows.set(below, { winhighlight = "StatusLine:Normal,StatusLineNC:Normal" })
  windows.set(above, { statuscolumn = "%{%v:lua.require'acp-agent.ui.panel'.margin()%}" })
  windows.rule_off(above)
  pair(above, below)
  M.draw()
  M.follow()
end

local function to_end(win)
  vim.api.nvim_win_call(win, function()
    vim.cmd("keepjumps normal! G$zb")
  end)
end

--- Go to the chat's end, where it stays as more arrives.
function M.follow()
  vim.iter(windows.is_alive(chat) and vim.fn.win_findbuf(chat) or {}):each(to_end)
end

function M.focus()
  M.open()
  M.follow()
  vim.api.nvim_set_current_win(windows.showing(input))
end

---@return boolean whether the cursor is in a prompt that has words in it
function M.has_draft()
  return vim.api.nvim_get_current_buf() == input and prompt.text(input) ~= ""
end

function M.has_focus()
  return is_ours(0)
end

local function is_following(win)
  if win == vim.api.nvim_get_current_win() then
    return vim.fn.mode() == "n" and vim.fn.line(".", win) >= #shown
  end
  return vim.fn.line(".", win) >= #shown or vim.fn.line("w$", win) >= #shown
end

local function text_width()
  local win = windows.showing(chat) or vim.fn.win_findbuf(chat)[1]
  return (win and vim.api.nvim_win_get_width(win) or vim.o.columns) - windows.MARGIN
end

local function draw_input()
  prompt.decorate(input)
  for _, win in ipairs(vim.fn.win_findbuf(input)) do
    windows.set(win, { winbar = status.prompt_bar(), statusline = status.prompt_hints() })
    local wanted = vim.api.nvim_win_text_height(win, {}).all + #state.attachments + 1
    local height = math.min(math.max(wanted, PROMPT_HEIGHT.least), PROMPT_HEIGHT.most)
    if height ~= vim.w[win].acp_agent_height then -- Otherwise the user's own resizing stands.
      vim.w[win].acp_agent_height = height
      vim.api.nvim_win_set_height(win, height)
    end
  end
end

---@param stay? boolean leave the view where it is, even at the end
function M.draw(stay)
  if not windows.is_alive(chat) then
    return
  elseif M.is_open() then
    follow_screen(windows.showing(chat))
  end
  local following = stay and {} or vim.tbl_filter(is_following, vim.fn.win_findbuf(chat))
  local fresh = transcript.rows(text_width())
  rows.paint(chat, shown, fresh)
  shown = fresh
  for _, row in ipairs(shown) do
    if row.language then
      markdown.colour_fences(chat, row.language)
      row.language = nil
    end
  end
  for _, win in ipairs(vim.fn.win_findbuf(chat)) do
    windows.set(win, { winbar = status.chat_bar(vim.api.nvim_win_get_width(win)) })
  end
  if windows.is_alive(input) then
    draw_input()
  end
  vim.iter(following):each(to_end)
end

return M
