-- Folds the agent's `session/update` notifications into the state.
local files = require("acp-agent.files")
local findings = require("acp-agent.findings")
local state = require("acp-agent.state")

local M = {}

local on = {}

--- The entry that a chunk belongs to: the same message, even if a prompt was typed meanwhile.
local function message(kind, id)
  for index = #state.entries, 1, -1 do
    local entry = state.entries[index]
    if entry.kind == kind and entry.id == id then
      entry.rows = nil
      return entry
    elseif not (entry.kind == "user" and id) then
      break
    end
  end
  return state.add({ kind = kind, id = id, text = "", attached = {} })
end

local function append(kind, update)
  local entry, block = message(kind, update.messageId), update.content
  if block.type == "text" then
    entry.text = entry.text .. block.text
  else
    local uri = block.uri or block.resource and block.resource.uri
    table.insert(entry.attached, block.name or uri and vim.fs.basename(uri) or block.type)
  end
end

function on.user_message_chunk(update)
  append("user", update)
end

function on.agent_thought_chunk(update)
  append("thought", update)
end

function on.agent_message_chunk(update)
  local verdict = vim.tbl_get(update, "_meta", "acp-agent/verdict")
  if verdict and verdict.findings and state.phase == "ready" then
    findings.list(verdict.findings)
  end
  if not verdict then
    return append("agent", update)
  end
  state.verdict = state.add({ kind = "verdict", verdict = verdict, id = update.messageId })
  state.verdict.live = state.phase == "ready" -- Not replayed.
  state.resumed = false
  files.refresh_all()
end

function on.tool_call(update)
  local entry = state.calls[update.toolCallId] or state.add({ kind = "call", call = {} })
  state.calls[update.toolCallId] = entry
  local was = entry.call.status
  entry.call, entry.rows = vim.tbl_extend("force", entry.call, update), nil
  local status = entry.call.status
  local ended = status ~= was and (status == "completed" or status == "failed")
  if ended and state.phase == "ready" then
    files.refresh_all()
  end
end

on.tool_call_update = on.tool_call

function on.notice(update)
  local words = update.title .. (update.description and "\n" .. update.description or "")
  state.add({ kind = "notice", severity = update.severity, text = words })
end

function on.plan(update)
  state.plan = update.entries
end

function on.usage_update(update)
  state.usage = update
end

function on.config_option_update(update)
  state.options = update.configOptions
end

function on.available_commands_update(update)
  state.commands = update.availableCommands
end

function on.session_info_update(update)
  state.title = update.title or state.title
end

---@return table[] diffs the call's content blocks that are diffs
function M.diffs(call)
  return vim.tbl_filter(function(block)
    return block.type == "diff"
  end, call.content or {})
end

function M.apply(params)
  local handle = params.sessionId == state.id and on[params.update.sessionUpdate]
  if handle then
    handle(params.update)
    state.changed()
  end
end

return M
