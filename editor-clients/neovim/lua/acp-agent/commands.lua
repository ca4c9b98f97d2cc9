-- The commands and <Plug> mappings. This is all that loads at start-up.
local M = {}

local function agent()
  return require("acp-agent")
end

---@return integer[]? range first and last line, if the command was given any
local function range_of(call)
  return call.range > 0 and { call.line1, call.line2 } or nil
end

local function words_of(call)
  return call.args ~= "" and call.args or nil
end

---@param candidates fun(): string[]
local function completing(candidates)
  return function(typed)
    return vim.tbl_filter(function(candidate)
      return vim.startswith(candidate, typed)
    end, candidates())
  end
end

local function values_of(option)
  return completing(function()
    return require("acp-agent.pickers").values(option)
  end)
end

local slash_commands = completing(function()
  return vim.tbl_map(function(command)
    return "/" .. command.name
  end, require("acp-agent.state").commands)
end)

-- Each gives :AcpAgentName, and <Plug>(acp-agent-name), for the function of that name.
local ACTIONS = {
  toggle = { desc = "Show or hide the chat" },
  review = { desc = "Open the question that is waiting" },
  accept = { desc = "Allow what is waiting, as you left it", nargs = "?" },
  reject = { desc = "Reject what is waiting, with a reason", nargs = "?" },
  choose = { desc = "Pick from all answers, such as allowing always" },
  cancel = { desc = "Stop the turn" },
  undo = { desc = "Undo the last turn's changes" },
  changes = { desc = "Review the last turn that changed files" },
  quickfix = { desc = "List the verdict's tests and files" },
  diagnostics = { desc = "Attach diagnostics", range = true },
  attach = { desc = "Attach a file or lines", range = true, nargs = "?", complete = "file" },
  mode = { desc = "Pick the mode", nargs = "?", complete = values_of("mode") },
  model = { desc = "Pick the model", nargs = "?", complete = values_of("model") },
  options = { desc = "Pick any of the session's options" },
  sessions = { desc = "Go back to an earlier session" },
  new = { desc = "Start a new session" },
  login = { desc = "Set up a model or its key, in a terminal window" },
  restart = { desc = "Restart the agent and resume the session" },
}

local function plug(name, command, spec)
  local keys = ("<Plug>(acp-agent-%s)"):format(name)
  vim.keymap.set("n", keys, ("<Cmd>%s<CR>"):format(command), { desc = spec.desc })
  if spec.range then
    vim.keymap.set("x", keys, (":%s<CR>"):format(command), { desc = spec.desc, silent = true })
  end
end

function M.define()
  local prompt = { desc = "Prompt the agent", nargs = "?", range = true, complete = slash_commands }
  vim.api.nvim_create_user_command("AcpAgent", function(call)
    agent().prompt(words_of(call), range_of(call))
  end, prompt)
  plug("prompt", "AcpAgent", prompt)
  for name, spec in pairs(ACTIONS) do
    local command = "AcpAgent" .. name:gsub("^%l", string.upper)
    vim.api.nvim_create_user_command(command, function(call)
      agent()[name](words_of(call), range_of(call))
    end, spec)
    plug(name, command, spec)
  end
  -- Unlike the command, a key can be pressed twice by accident.
  vim.keymap.set("n", "<Plug>(acp-agent-accept)", function()
    require("acp-agent.answers").accept_by_key()
  end, { desc = ACTIONS.accept.desc })
end

return M
