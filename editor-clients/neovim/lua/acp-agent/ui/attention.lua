-- Makes sure that the user learns of what waits for them.
-- Invariant: a waiting question is always on the screen, and never takes the keys from a typist.
local config = require("acp-agent.config")
local panel = require("acp-agent.ui.panel")
local rows = require("acp-agent.ui.rows")
local state = require("acp-agent.state")
local text = require("acp-agent.text")
local windows = require("acp-agent.ui.windows")

local M = {}

local PAUSE = 2000 -- Milliseconds without a key, after which the user is not typing.
local last_key = -math.huge
local banner ---@type integer?
local announced = setmetatable({}, { __mode = "k" })

--- The last keys were for us, so the user is waiting for what comes next.
function M.expect()
  last_key = -math.huge
end

local function is_free()
  local mode = vim.api.nvim_get_mode()
  if mode.blocking or vim.fn.getcmdwintype() ~= "" or vim.fn.win_gettype() == "popup" then
    return false
  elseif vim.uv.now() - last_key < PAUSE or panel.has_draft() then
    return false
  end
  return mode.mode == "n" or (mode.mode == "i" and panel.has_focus())
end

local function hide_banner()
  if banner then
    pcall(vim.api.nvim_win_close, banner, true)
    banner = nil
  end
end

local function show_banner(question)
  local lines = {
    { { " " .. text.clip(question.title, 50) .. " ", "Bold" } },
    { { " :AcpAgentReview", "Key" }, { " opens it ", "Muted" } },
  }
  local width = math.max(vim.api.nvim_strwidth(rows.text(lines[1])), 26)
  local buf = vim.api.nvim_create_buf(false, true)
  vim.bo[buf].bufhidden = "wipe"
  rows.paint(buf, {}, lines)
  banner = vim.api.nvim_open_win(buf, false, {
    relative = "editor",
    anchor = "NE",
    row = 1,
    col = vim.o.columns - 1,
    width = width,
    height = #lines,
    focusable = false,
    noautocmd = true,
    style = "minimal",
    border = "rounded",
    title = { { " acp-agent is waiting ", "AcpAgentWarn" } },
  })
  windows.set(banner, { winhighlight = "NormalFloat:Normal,FloatBorder:AcpAgentWarn" })
end

local function is_new(thing)
  local new = thing and not announced[thing]
  if new then
    announced[thing] = true
  end
  return new
end

local function emit(pattern, data)
  vim.api.nvim_exec_autocmds("User", { pattern = pattern, data = data, modeline = false })
end

local function announce_endings()
  local last, unseen = state.entries[#state.entries], not panel.is_open()
  if is_new(state.verdict) and state.verdict.live then
    local verdict = state.verdict.verdict
    emit("AcpAgentVerdict", verdict)
    if unseen then
      text.notify(text.one_line(verdict.outcome:gsub("_", " ") .. ": " .. verdict.reason))
    end
  end
  if last and last.kind == "problem" and is_new(last) and unseen then
    text.notify(last.title .. ". :AcpAgentToggle shows why.", vim.log.levels.ERROR)
  end
end

function M.update()
  announce_endings()
  local question = state.questions[1]
  if is_new(question) then
    emit("AcpAgentQuestion", { title = question.title })
    panel.follow()
    if config.options.auto_review and is_free() then
      require("acp-agent").review()
    end
    vim.uv.update_time() -- Opening a long diff takes a while.
    question.shown_at = vim.uv.now()
  end
  hide_banner()
  if question and not panel.is_open() and not (question.view and question.view:is_shown()) then
    show_banner(question)
  end
end

vim.on_key(function(_, typed)
  if typed ~= "" then
    last_key = vim.uv.now()
  end
end, vim.api.nvim_create_namespace("acp-agent.attention"))

-- What fits, what is in view and which keys work all depend on these.
local MOVES =
  { "WinEnter", "VimResized", "WinResized", "CmdwinLeave", "InsertEnter", "InsertLeave" }
vim.api.nvim_create_autocmd(MOVES, {
  group = vim.api.nvim_create_augroup("acp-agent.attention", {}),
  callback = function()
    state.changed()
  end,
})

return M
