-- The session at a glance: for the user's status line, and for the panel's bars.
local cards = require("acp-agent.ui.cards")
local keys = require("acp-agent.ui.keys")
local rows = require("acp-agent.ui.rows")
local state = require("acp-agent.state")
local text = require("acp-agent.text")

local M = {}

local PHASES = {
  starting = { "starting", "Muted" },
  down = { "stopped", "Error" },
  signed_out = { "sign-in needed", "Error" },
}
local NEARLY_FULL = 80

---@return acp.Chunk
local function activity()
  local waiting = #state.questions
  if waiting > 0 then
    return { "waiting for you" .. (waiting > 1 and (" (%d)"):format(waiting) or ""), "Warn" }
  elseif PHASES[state.phase] then
    return PHASES[state.phase]
  elseif state.busy() then
    return { "working", "Accent" }
  elseif state.verdict and state.verdict.verdict.outcome ~= "no_changes" then
    local heading, style = cards.outcome(state.verdict.verdict)
    return { heading:lower(), style }
  end
  return { "ready", "Muted" }
end

--- Plain text with no `%` in it, so that it is safe in any status line. Empty until first use.
function M.line()
  return state.phase == "off" and "" or "acp-agent: " .. activity()[1]
end

function M.chat_bar(width)
  local now = activity()
  local title = text.clip(state.title or "acp-agent", width - vim.api.nvim_strwidth(now[1]) - 4)
  return " " .. rows.bar({ { title, "Bold" } }) .. "%=" .. rows.bar({ now }) .. " "
end

local function usage()
  if not state.usage or state.usage.size == 0 then
    return {}
  end
  local percent = math.floor(100 * state.usage.used / state.usage.size + 0.5)
  local cost = state.usage.cost and (" · $%.2f"):format(state.usage.cost.amount) or ""
  local style = percent >= NEARLY_FULL and "Warn" or "Muted"
  return { { ("context %d%%"):format(percent), style }, { cost, "Muted" } }
end

function M.prompt_bar()
  local mode, model = state.option("mode"), state.option("model")
  local left = rows.bar({
    { mode and mode.currentValue or "", "Accent" },
    { model and " · " .. model.currentValue or "", "Muted" },
  })
  return " " .. left .. "%<%= " .. rows.bar(usage()) .. " "
end

function M.prompt_hints()
  if vim.bo.filetype ~= "acp-agent-prompt" then
    return " "
      .. rows.bar({
        { vim.b.acp_agent_panel and "i" or ":AcpAgent", "Key" },
        { " type here", "Muted" },
      })
  end
  local help = keys.panel_hints({ { "help", "keys" } }, math.huge)[1] or {}
  return " " .. rows.bar({ { "⏎", "Key" }, { " send  ", "Muted" }, unpack(help) })
end

return M
