-- What the user can do about the question that is waiting.
local Proposal = require("acp-agent.ui.proposal")
local attention = require("acp-agent.ui.attention")
local calls = require("acp-agent.ui.calls")
local form = require("acp-agent.form")
local markdown = require("acp-agent.ui.markdown")
local panel = require("acp-agent.ui.panel")
local pickers = require("acp-agent.pickers")
local questions = require("acp-agent.questions")
local rows = require("acp-agent.ui.rows")
local session = require("acp-agent.session")
local state = require("acp-agent.state")
local text = require("acp-agent.text")

local M = {}

local ABOUT_HEIGHT = 4
local WORD = 8 -- Columns that a row may lose, since lines break between words.
local READING = 700 -- Milliseconds. A key that comes sooner was meant for something else.

--- Whether the waiting question has come into view too lately to have been read.
function M.is_too_soon()
  local question = state.questions[1]
  return question ~= nil and vim.uv.now() - (question.shown_at or math.huge) < READING
end

--- For a key that allows: it answers no question that is new, even if pressed twice or held down.
local function once(act)
  return function()
    if not M.is_too_soon() then
      return act()
    end
    state.questions[1].shown_at = vim.uv.now()
    text.notify("This is a new question. Read it first.")
  end
end

---@param act fun(question: acp.Question, words: string?)
local function on_waiting(act)
  return function(words)
    if not state.questions[1] then
      return text.notify("Nothing is waiting for an answer.")
    end
    act(state.questions[1], words)
  end
end

local function send(question, option, feedback)
  if not option then
    return M.choose()
  end
  local allows = vim.startswith(option.kind, "allow")
  local amended = allows and question.view and question.view:amended() or nil
  attention.expect()
  questions.select(question, option, {
    amended = amended,
    feedback = feedback ~= "" and feedback or nil,
  })
end

local function fill(question)
  form.fill(question.form, function(content)
    questions.answer(question, { action = "accept", content = content })
  end)
end

--- Words typed while a form asks for some are its answer.
---@return boolean taken
function M.with_message(words)
  local question = state.questions[1]
  local field = question and question.form and form.free_field(question.form)
  if not field or vim.startswith(words, "/") then
    return false
  end
  questions.answer(question, { action = "accept", content = { [field] = words } })
  return true
end

M.accept = on_waiting(function(question, feedback)
  if question.form then
    return fill(question)
  end
  send(question, questions.option(question, "allow_once"), feedback)
end)

M.accept_by_key = once(M.accept)

M.reject = on_waiting(function(question, reason)
  if question.form then
    return questions.answer(question, { action = "decline" })
  end
  send(question, questions.option(question, "reject_once"), reason)
end)

M.reject_asking_why = on_waiting(function(question)
  if question.form then
    return M.reject()
  end
  vim.ui.input({ prompt = "Reject, because (optional): " }, function(reason)
    if reason then
      send(question, questions.option(question, "reject_once"), reason)
    end
  end)
end)

M.choose = on_waiting(function(question)
  if question.form then
    return fill(question)
  end
  pickers.pick(question.title, question.options, function(option)
    return option.name
  end, function(option)
    send(question, option)
  end)
end)

--- Deciding the last hunk answers the question, as in `git add --patch`.
local function deciding(question, take)
  return once(function()
    if question.view:decide_hunk(take) == "done" then
      local kind = question.view:is_untouched() and "reject_once" or "allow_once"
      send(question, questions.option(question, kind))
    end
  end)
end

--- Why the question is asked, and what the model said as it made the edit.
---@return acp.Row[]
local function about(question)
  local reason, said = calls.words(question.call), {}
  for index = #state.entries, 1, -1 do
    local entry = state.entries[index]
    if entry.kind == "agent" then
      said = markdown.rows(entry.text)
    end
    if entry.kind ~= "call" or entry.call.status ~= "pending" then
      break
    end
  end
  return vim.list_extend(reason ~= "" and { { { reason, "Warn" } } } or {}, said)
end

--- Its number, and as much of `said` as leaves room for the diff.
local function header(question, said, width)
  local shown, room = {}, ABOUT_HEIGHT
  for _, row in ipairs(said) do
    local height = math.max(math.ceil(vim.api.nvim_strwidth(rows.text(row)) / width), 1)
    if room > 0 then
      table.insert(
        shown,
        height <= room and row or { { text.clip(rows.text(row), room * (width - WORD)) } }
      )
    end
    room = room - height
  end
  local number = question.position and { { "Question " .. question.position, "Bold" } }
  return vim.list_extend({ number }, shown)
end

---@param question acp.Question
local function review_of(question)
  local hints, said = { { "accept", "accept" }, { "reject", "reject" } }, about(question)
  vim.list_extend(hints, { { "take_hunk", "take hunk" }, { "drop_hunk", "drop hunk" } })
  table.insert(hints, #question.options > 2 and { "choose", "always…" } or nil)
  table.insert(hints, { "close", "later" })
  return Proposal.new(question.diff, {
    header = function(width)
      return header(question, said, width)
    end,
    hints = hints,
    on_write = once(function()
      send(question, questions.option(question, "allow_once"))
    end),
    actions = {
      accept = M.accept_by_key,
      reject = M.reject_asking_why,
      choose = M.choose,
      take_hunk = deciding(question, true),
      drop_hunk = deciding(question, false),
      cancel = session.cancel,
    },
  })
end

M.review = on_waiting(function(question)
  if vim.startswith(vim.fn.mode(), "i") then
    -- Insert mode holds back folding, which would put the two sides out of line.
    local function again()
      return state.questions[1] and M.review()
    end
    vim.api.nvim_create_autocmd("InsertLeave", { once = true, callback = vim.schedule_wrap(again) })
    return vim.cmd.stopinsert()
  end
  if question.diff then
    question.view = question.view or review_of(question)
    question.view:show()
  else
    panel.focus()
  end
  state.changed()
end)

return M
