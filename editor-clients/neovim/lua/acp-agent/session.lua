-- The agent's process and its one open session.
-- Invariant: a prompt given while there is no session is kept, and sent once there is one.
local Connection = require("acp-agent.rpc")
local config = require("acp-agent.config")
local files = require("acp-agent.files")
local questions = require("acp-agent.questions")
local state = require("acp-agent.state")
local text = require("acp-agent.text")
local updates = require("acp-agent.updates")

local M = { sign_in_methods = {} }

local SIGN_IN_NEEDED, NOT_FOUND = -32000, -32002

M.HELLO = {
  protocolVersion = 1,
  clientInfo = { name = "acp-agent.nvim", version = "1" },
  clientCapabilities = {
    fs = { readTextFile = true, writeTextFile = true },
    session = { notices = vim.empty_dict() },
    elicitation = { form = vim.empty_dict() },
    auth = { terminal = true },
  },
}

local connection ---@type acp.Connection?
local unsent = {} ---@type { entry: acp.Entry, blocks: table[] }[]
local when_ready = {} ---@type fun()[]

local function set_phase(phase)
  state.phase = phase
  state.changed()
end

local function report(title, cause)
  state.add({ kind = "problem", title = title, text = cause })
end

local function forget_turn()
  questions.withdraw()
  state.prompts, state.resumed = 0, false
end

local function go_down(title, cause)
  forget_turn()
  when_ready = {}
  report(title, cause)
  set_phase("down")
end

local HANDLERS = {
  requests = {
    ["session/request_permission"] = questions.on_permission,
    ["elicitation/create"] = questions.on_form,
    ["fs/read_text_file"] = files.read,
    ["fs/write_text_file"] = files.write,
  },
  notifications = {
    ["session/update"] = function(params)
      local was_resumed = state.resumed
      updates.apply(params)
      if was_resumed and not state.resumed then
        M.refresh_review()
      end
    end,
    ["$/cancel_request"] = function(params)
      questions.withdraw(params.requestId)
    end,
  },
  on_exit = function(cause)
    connection = nil
    go_down("The agent stopped", cause)
  end,
}

local function deliver(blocks)
  state.prompts = state.prompts + 1
  connection:request("session/prompt", { sessionId = state.id, prompt = blocks }, function(failure)
    state.prompts = state.prompts - 1
    if failure and not vim.tbl_get(failure, "data", "acp-agent/verdict") then
      report("The prompt failed", failure.message) -- Otherwise the verdict's card has said it.
    end
    if failure and failure.code == SIGN_IN_NEEDED then
      set_phase("signed_out")
    end
    files.refresh_all() -- A command such as /undo changes files outside any turn.
    M.refresh_review()
    state.changed()
  end)
end

local function opened(result)
  state.id, state.options = result.sessionId or state.id, result.configOptions or {}
  set_phase("ready")
  if state.verdict then
    M.refresh_review()
  end
  local prompts, callbacks = unsent, when_ready
  unsent, when_ready = {}, {}
  for _, callback in ipairs(callbacks) do
    callback()
  end
  for _, prompt in ipairs(prompts) do
    if not vim.list_contains(state.entries, prompt.entry) then
      state.add(prompt.entry)
    end
    deliver(prompt.blocks)
  end
end

--- Load the session `state.id`, or make one if that is nil.
local function open()
  set_phase("starting")
  if state.id then
    state.clear() -- The agent replays it.
  end
  local params = { sessionId = state.id, cwd = state.cwd, mcpServers = {} }
  connection:request(state.id and "session/load" or "session/new", params, function(failure, result)
    if not failure then
      opened(result)
    elseif failure.code == NOT_FOUND and state.id then
      report("The session is gone", failure.message)
      state.id = nil
      open()
    elseif failure.code == SIGN_IN_NEEDED then
      report("Sign-in needed", failure.message)
      set_phase("signed_out")
    else
      go_down("The session could not be opened", failure.message)
    end
  end)
end

local function launch()
  local problem
  connection, problem = Connection.start(config.command(), config.options.env, HANDLERS)
  if not connection then
    return go_down("The agent could not start", problem)
  end
  connection:request("initialize", M.HELLO, function(failure, greeting)
    if failure then
      return go_down("The agent could not start", failure.message)
    end
    M.sign_in_methods = greeting.authMethods or {}
    open()
  end)
end

--- A new process reads the settings and keys afresh, so this also completes a sign-in.
function M.restart()
  if state.phase == "starting" and not connection then
    return -- The last process is still on its way out.
  end
  local old = connection
  connection, state.cwd = nil, state.cwd or vim.fn.getcwd()
  set_phase("starting")
  if old then
    old:close(launch) -- First, so that an open question is parked rather than dismissed.
    forget_turn()
  else
    launch()
  end
end

--- Start the agent, unless it is running.
---@param callback? fun() called once a session is open
function M.ensure(callback)
  if state.phase == "ready" then
    return callback and callback()
  end
  table.insert(when_ready, callback)
  if state.phase ~= "starting" then
    M.restart()
  end
end

---@param attachments acp.Attachment[]
function M.send(words, attachments)
  local blocks, entry = { { type = "text", text = words } }, { kind = "user", text = words }
  entry.id, entry.attached = "typed", {}
  for _, attachment in ipairs(attachments) do
    table.insert(blocks, attachment.block)
    table.insert(entry.attached, attachment.label)
  end
  state.add(entry)
  if state.phase == "ready" then
    return deliver(blocks)
  end
  table.insert(unsent, { entry = entry, blocks = blocks })
  M.ensure()
end

function M.cancel()
  unsent = {}
  if connection and state.id then
    connection:notify("session/cancel", { sessionId = state.id })
  end
  questions.withdraw()
end

--- Leave this session for an earlier one, or for a new one in the current directory.
---@param session? { sessionId: string, cwd: string }
function M.switch(session)
  if state.busy() or state.phase == "starting" then
    return text.notify("The agent is busy. Wait, or stop it with :AcpAgentCancel.")
  end
  local left = state.id
  state.id, state.cwd = session and session.sessionId, session and session.cwd or vim.fn.getcwd()
  state.clear()
  if state.phase ~= "ready" then
    return M.restart()
  end
  set_phase("starting")
  connection:request("session/close", { sessionId = left }, open)
end

--- A request about the open session. A failure is shown to the user.
---@param callback fun(result: table)
function M.request(method, params, callback)
  M.ensure(function()
    params.sessionId = method ~= "session/list" and state.id or nil
    connection:request(method, params, function(failure, result)
      if failure then
        return text.notify(failure.message, vim.log.levels.ERROR)
      end
      callback(result)
    end)
  end)
end

--- Ask for the review of the last turn that changed files, as the files are now.
---@param callback? fun() for a user who waits for it, and so is told of a failure
function M.refresh_review(callback)
  local id = state.id
  local function keep(result)
    if state.id == id or not id then
      state.set_review(result.review)
      return callback and callback()
    end
  end
  if callback then
    M.request("_acp-agent/review", {}, keep)
  elseif state.phase == "ready" then
    connection:request("_acp-agent/review", { sessionId = id }, function(failure, result)
      return failure or keep(result)
    end)
  end
end

--- Undo one hunk of a turn, or without one the whole file.
function M.take_back(turn, path, hunk)
  if state.phase ~= "ready" then
    return text.notify("The agent has stopped. Run :AcpAgentRestart first.")
  elseif state.busy() then
    return text.notify("The agent is busy. Try again when the turn has ended.")
  end
  state.prompts = state.prompts + 1 -- Like a prompt, it may ask a question.
  local params = { sessionId = state.id, turn = turn, path = path, hunk = hunk }
  connection:request("_acp-agent/take_back", params, function(failure, result)
    state.prompts = state.prompts - 1
    if failure then
      text.notify(failure.message, vim.log.levels.ERROR)
    else
      state.add({ kind = "agent", text = result.message })
      text.notify(text.clip(text.one_line(result.message), vim.v.echospace - 12))
    end
    files.refresh_all()
    M.refresh_review()
  end)
end

return M
