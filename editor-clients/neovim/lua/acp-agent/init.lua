-- acp-agent in Neovim. These functions are the plugin's public interface: see :help acp-agent.
-- Invariant: the plugin shows and forwards. What may happen is decided in the agent.
local DiffView = require("acp-agent.ui.diff")
local answers = require("acp-agent.answers")
local attachments = require("acp-agent.attachments")
local attention = require("acp-agent.ui.attention")
local marks = require("acp-agent.ui.marks")
local findings = require("acp-agent.findings")
local panel = require("acp-agent.ui.panel")
local pickers = require("acp-agent.pickers")
local places = require("acp-agent.places")
local session = require("acp-agent.session")
local state = require("acp-agent.state")
local text = require("acp-agent.text")
local turn = require("acp-agent.ui.turn")

local M = {
  accept = answers.accept,
  reject = answers.reject,
  choose = answers.choose,
  review = answers.review,
  cancel = session.cancel,
  options = pickers.any_option,
  status = require("acp-agent.ui.status").line,
}

---@param options? acp.Options
function M.setup(options)
  require("acp-agent.config").set(options)
  require("acp-agent.commands").define() -- In case 'runtimepath' got us after start-up.
end

--- Send a prompt; or, with no words, go to where one is typed.
---@param words? string
---@param range? integer[] lines of the current buffer to attach
function M.prompt(words, range)
  if range then
    attachments.add(attachments.buffer(vim.api.nvim_get_current_buf(), range))
  end
  if not words then
    panel.focus()
    vim.cmd("startinsert!")
    return session.ensure()
  end
  panel.open()
  panel.follow()
  attention.expect()
  if not answers.with_message(words) then
    session.send(words, attachments.take(words))
  end
end

function M.toggle()
  if panel.is_open() then
    return panel.close()
  end
  M.prompt()
end

--- Attach a file; or else the current buffer, or a range of it.
---@param path? string
---@param range? integer[]
function M.attach(path, range)
  if path then
    path = vim.fn.fnamemodify(path, ":p")
    if vim.fn.filereadable(path) == 0 then
      return text.notify(("There is no file %s to read."):format(path), vim.log.levels.ERROR)
    end
  end
  attachments.add(path and attachments.file(path) or attachments.buffer(panel.subject(), range))
  panel.open()
end

---@param range? integer[]
function M.diagnostics(_, range)
  local found = attachments.diagnostics(panel.subject(), range)
  if not found then
    return text.notify("There are no diagnostics here.")
  end
  attachments.add(found)
  panel.open()
end

---@param name? string without one, the user picks
function M.mode(name)
  pickers.option("mode", name)
end

---@param name? string without one, the user picks
function M.model(name)
  pickers.option("model", name)
end

function M.sessions()
  pickers.session(function(chosen)
    panel.open()
    attention.expect()
    session.switch(chosen)
  end)
end

function M.new()
  session.switch(nil)
  M.prompt()
end

function M.restart()
  session.restart()
  panel.open()
  attention.expect()
end

function M.login()
  require("acp-agent.login").run(M.restart)
end

function M.undo()
  panel.open()
  panel.follow()
  session.send("/undo", {})
end

function M.changes()
  turn.open()
end

local function list_places()
  local review = state.review and state.review.verdict and state.review or nil
  local latest = state.verdict.verdict
  if latest.findings then
    findings.list(latest.findings)
  else
    -- A turn that ran no checks, such as a question about a failure, leaves the last list standing.
    places.fill_quickfix(review and not latest.checks and review.verdict or latest, review)
  end
  if #vim.fn.getqflist() == 0 then
    return text.notify("The last turn left nothing to list.")
  end
  panel.leave()
  vim.cmd("belowright copen 6")
  vim.cmd("silent! cfirst")
end

function M.quickfix()
  if not state.verdict then
    return text.notify("No turn has ended yet.")
  end
  session.refresh_review(list_places)
end

local function draw()
  -- The command-line window forbids going to other windows; leaving it brings another update.
  if vim.fn.getcmdwintype() ~= "" then
    return
  end
  panel.draw()
  marks.draw()
  turn.update()
  if DiffView.current() then
    DiffView.current():draw()
  end
  attention.update()
  vim.cmd("redrawstatus!")
end

require("acp-agent.ui.highlights").define()
local group = vim.api.nvim_create_augroup("acp-agent", {})
vim.api.nvim_create_autocmd("User", { group = group, pattern = "AcpAgentUpdate", callback = draw })
vim.api.nvim_create_autocmd("BufReadPost", {
  group = group,
  callback = function(event)
    if marks.concern(event.buf) then
      session.refresh_review()
    end
  end,
})

return M
