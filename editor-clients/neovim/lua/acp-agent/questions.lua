-- The agent's questions, in the order asked.
-- Invariant: one leaves the queue only when it is answered, or withdrawn by the agent or a cancel.
local state = require("acp-agent.state")
local text = require("acp-agent.text")
local updates = require("acp-agent.updates")

local M = {}

local function add(question)
  table.insert(state.questions, question)
  state.resumed = state.prompts == 0
  state.changed()
end

---@param reply acp.Reply
function M.on_permission(params, reply)
  local known = state.calls[params.toolCall.toolCallId]
  local call = vim.tbl_extend("force", known and known.call or {}, params.toolCall)
  local position = vim.tbl_get(params, "_meta", "acp-agent/position")
  add({
    position = position and ("%d of %d"):format(position.number, position.total),
    title = text.one_line(call.title or "Allow this?"),
    call = call,
    diff = updates.diffs(call)[1],
    options = params.options,
    reply = reply,
  })
end

---@param reply acp.Reply
function M.on_form(params, reply)
  assert(params.requestedSchema, "Neovim shows only forms.")
  add({ title = text.one_line(params.message), form = params, reply = reply })
end

--- Does nothing if the question has gone while the user was typing an answer.
---@param question acp.Question
function M.answer(question, result)
  for index, waiting in ipairs(state.questions) do
    if waiting == question then
      table.remove(state.questions, index)
      question.reply.result(result)
      if question.view then
        question.view:dispose()
      end
      return state.changed()
    end
  end
end

---@param question acp.Question
---@param extra { amended: string?, feedback: string? }
function M.select(question, option, extra)
  local meta = { ["acp-agent/amended"] = extra.amended, ["acp-agent/feedback"] = extra.feedback }
  M.answer(question, {
    outcome = { outcome = "selected", optionId = option.optionId },
    _meta = next(meta) and meta or nil,
  })
end

---@param question acp.Question
---@return table? option the first one of this kind
function M.option(question, kind)
  return vim.iter(question.options or {}):find(function(option)
    return option.kind == kind
  end)
end

---@param id? integer|string a request's id; without one, all are withdrawn
function M.withdraw(id)
  for _, question in ipairs({ unpack(state.questions) }) do
    if id == nil or question.reply.id == id then
      if question.view then
        question.view:keep_edits()
      end
      local cancelled = { outcome = { outcome = "cancelled" } }
      M.answer(question, question.form and { action = "cancel" } or cancelled)
    end
  end
end

return M
