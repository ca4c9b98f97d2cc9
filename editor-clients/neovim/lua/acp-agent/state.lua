-- All that the windows show. Whoever changes it calls `changed()`; the windows only read it.

---@class acp.Entry one item of the chat
---@field kind "user"|"agent"|"thought"|"call"|"notice"|"verdict"|"problem"
---@field rows? acp.Row[] how it looks; set to nil to have it drawn again
---@field open? boolean set once the user has folded or unfolded it
---@field [string] any

---@class acp.Question a request from the agent that waits for the user
---@field title string
---@field reply acp.Reply
---@field call? table the tool call, for a permission request
---@field options? table[]
---@field diff? table
---@field form? table the parameters, for an elicitation
---@field position? string as "2 of 5", if one reply raised several
---@field shown_at? integer when it came into view, or when a key last came too early for it
---@field view? acp.Proposal

local M = {
  phase = "off", ---@type "off"|"starting"|"ready"|"signed_out"|"down"
  id = nil, ---@type string?
  cwd = nil, ---@type string?
  title = nil, ---@type string?
  entries = {}, ---@type acp.Entry[]
  calls = {}, ---@type table<string, acp.Entry>
  questions = {}, ---@type acp.Question[]
  attachments = {}, ---@type acp.Attachment[]
  plan = {},
  options = {},
  commands = {},
  usage = nil, ---@type table?
  verdict = nil, ---@type acp.Entry? the latest turn's
  review = nil, ---@type table? the agent's review of the last turn that changed files
  prompts = 0, -- Sent, and not yet answered.
  resumed = false, -- A parked turn is running again, with no prompt of ours behind it.
}

local FRAME = 30 -- Milliseconds. A fast model sends many chunks in that time.
local due = false

function M.changed()
  if not due then
    due = true
    vim.defer_fn(function()
      due = false
      vim.api.nvim_exec_autocmds("User", { pattern = "AcpAgentUpdate", modeline = false })
    end, FRAME)
  end
end

function M.busy()
  return M.prompts > 0 or M.resumed
end

---@param entry acp.Entry
function M.add(entry)
  table.insert(M.entries, entry)
  M.changed()
  return entry
end

function M.clear()
  M.entries, M.calls, M.plan = {}, {}, {}
  M.title, M.usage, M.verdict, M.review = nil, nil, nil, nil
  M.changed()
end

function M.set_review(review)
  M.review = review
  for _, entry in ipairs(M.entries) do
    if entry.kind == "verdict" then
      entry.rows = nil
    end
  end
  M.changed()
end

---@return table? option the session's config option with this id
function M.option(id)
  return vim.iter(M.options):find(function(option)
    return option.id == id
  end)
end

return M
