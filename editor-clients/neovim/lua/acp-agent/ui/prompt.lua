-- The buffer where prompts are typed, with completion of /commands and @files.
local mentions = require("acp-agent.mentions")
local state = require("acp-agent.state")
local text = require("acp-agent.text")
local windows = require("acp-agent.ui.windows")

local M = {}

local namespace = vim.api.nvim_create_namespace("acp-agent.prompt")
local recalled = 0 -- How many prompts back <Up> has gone.
local completed ---@type string? the text before the cursor that the menu was last made for

function M.text(buf)
  return vim.trim(table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, true), "\n"))
end

local function commands(typed)
  local items = {}
  for _, command in ipairs(state.commands) do
    if vim.startswith(command.name, typed) then
      local hint = command.input and " " .. command.input.hint or ""
      local word, menu = "/" .. command.name, text.one_line(command.description)
      table.insert(items, { word = word, abbr = text.one_line(word .. hint), menu = menu })
    end
  end
  return items
end

--- `equal` keeps Neovim from dropping the matches that do not start with what is typed.
local function paths(typed)
  return vim.tbl_map(function(mention)
    return { word = mention, equal = 1 }
  end, mentions.matching(typed, state.cwd or vim.fn.getcwd()))
end

local function complete()
  local line, column = unpack(vim.api.nvim_win_get_cursor(0))
  local before = vim.api.nvim_get_current_line():sub(1, column)
  local command, path = line == 1 and before:match("^/(%S*)$"), (" " .. before):match("%s@(%S*)$")
  local typed = command or path
  local picking = vim.fn.pumvisible() == 1 and vim.fn.complete_info({ "selected" }).selected >= 0
  local is_new = before ~= completed
  completed = before
  if typed and is_new and not picking and vim.fn.mode() == "i" then
    vim.fn.complete(column - #typed, command and commands(command) or paths(path))
  end
end

local function submit(buf)
  local words = M.text(buf)
  if words ~= "" then
    recalled = 0
    vim.api.nvim_buf_set_lines(buf, 0, -1, true, {})
    require("acp-agent").prompt(words)
  end
end

--- Walk through the prompts of this session, but never over a draft.
local function recall(buf, step)
  local said = { [0] = "" }
  for index = #state.entries, 1, -1 do
    table.insert(said, state.entries[index].kind == "user" and state.entries[index].text or nil)
  end
  recalled = M.text(buf) == "" and 0 or recalled
  if said[recalled + step] and M.text(buf) == vim.trim(said[recalled] or "") then
    recalled = recalled + step
    vim.api.nvim_buf_set_lines(buf, 0, -1, true, text.lines(said[recalled]))
    vim.fn.cursor(vim.fn.line("$"), vim.v.maxcol)
  else
    vim.cmd(step > 0 and "silent! normal! gk" or "silent! normal! gj")
  end
end

local function bind(buf)
  local function map(modes, key, action, expr)
    vim.keymap.set(modes, key, action, { buffer = buf, expr = expr })
  end
  local function in_menu(key, there, elsewhere)
    map("i", key, function()
      return vim.fn.pumvisible() == 1 and there or elsewhere
    end, true)
  end
  for name, action in pairs({
    send = submit,
    older = function()
      recall(buf, 1)
    end,
    newer = function()
      recall(buf, -1)
    end,
  }) do
    map({ "n", "i" }, ("<Plug>(acp-agent-%s)"):format(name), function()
      action(buf)
    end)
  end
  map("n", "<CR>", "<Plug>(acp-agent-send)")
  map("i", "<CR>", function()
    local picking = vim.fn.pumvisible() == 1 and vim.fn.complete_info().selected >= 0
    return picking and "<C-y>" or "<Plug>(acp-agent-send)"
  end, true)
  map("i", "<S-CR>", "<C-j>")
  in_menu("<Tab>", "<C-n>", "<Tab>")
  in_menu("<Up>", "<C-p>", "<Plug>(acp-agent-older)")
  in_menu("<Down>", "<C-n>", "<Plug>(acp-agent-newer)")
  map("i", "<BS>", function()
    if vim.fn.line("$") == 1 and vim.fn.getline(1) == "" then
      table.remove(state.attachments)
      state.changed()
    end
    return "<BS>"
  end, true)
end

--- Before 0.11 'completeopt' is global, and by default it would insert the first match.
local function keep_menu_quiet(buf, on)
  local theirs
  on("InsertEnter", function()
    theirs = theirs or vim.go.completeopt
    vim.go.completeopt = "menuone,noselect"
  end)
  on({ "InsertLeave", "BufLeave" }, function()
    vim.go.completeopt, theirs = theirs or vim.go.completeopt, nil
  end)
  vim.b[buf].completion = false -- Asks completion plugins to stay out.
end

--- The attachments, and a hint while nothing is typed.
function M.decorate(buf)
  vim.api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  local last = vim.api.nvim_buf_line_count(buf) - 1
  local mark = { virt_text_pos = "overlay" }
  if last == 0 and M.text(buf) == "" then
    local asking = state.questions[1] and state.questions[1].form
    local hint = asking and "Answer in your own words…"
      or state.busy() and "Add to the running turn…"
      or "Message acp-agent…"
    mark.virt_text = { { hint, "AcpAgentMuted" } }
  end
  mark.virt_lines = vim.tbl_map(function(attachment)
    return { { "+ " .. attachment.label, "AcpAgentAccent" } }
  end, state.attachments)
  vim.api.nvim_buf_set_extmark(buf, namespace, last, 0, mark)
end

function M.create()
  local buf = windows.scratch("prompt")
  local function on(events, callback)
    vim.api.nvim_create_autocmd(events, { buffer = buf, callback = callback })
  end
  bind(buf)
  keep_menu_quiet(buf, on)
  on({ "TextChangedI", "TextChangedP" }, complete)
  on({ "TextChanged", "TextChangedI", "TextChangedP" }, function()
    M.decorate(buf)
    state.changed()
  end)
  return buf
end

return M
