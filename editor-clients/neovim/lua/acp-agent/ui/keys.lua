-- The keys of our own buffers, and the hints that name them.
-- Invariant: a hint names what works where the cursor is. Elsewhere `gu` is Neovim's own.
local config = require("acp-agent.config")

---@alias acp.Hint { [1]: string, [2]: string } a key's name in the `keys` option, and its label

local M = {}

---@param actions table<string, fun()> by the names in the `keys` option
function M.bind(buf, actions)
  for name, action in pairs(actions) do
    local key = config.options.keys[name]
    if key then
      vim.keymap.set("n", key, function()
        action()
      end, { buffer = buf, nowait = true, desc = "acp-agent: " .. name:gsub("_", " ") })
    end
  end
end

local function key_of(name)
  return config.options.keys[name]
end

local function command_of(name)
  return name == "help" and ":help acp-agent" or ":AcpAgent" .. name:gsub("^%l", string.upper)
end

--- As many hints to a row as fit, so that none is cut or parted from its key.
---@param hints acp.Hint[]
---@param spell fun(name: string): string|false
---@param lead? string
local function lay_out(hints, width, spell, lead)
  local rows, room = {}, -1
  for _, hint in ipairs(hints) do
    local key = spell(hint[1])
    if key then
      local before = #rows == 0 and lead or ""
      local size = vim.api.nvim_strwidth(before .. key .. " " .. hint[2])
      if size + 2 > room then
        table.insert(rows, {})
        room = width - size
      else
        before, room = "  ", room - size - 2
      end
      vim.list_extend(rows[#rows], { { before, "Muted" }, { key, "Key" } })
      table.insert(rows[#rows], { " " .. hint[2], "Muted" })
    end
  end
  return rows
end

--- Hints for a diff's tab page, all of whose windows have its keys.
---@param hints acp.Hint[]
---@return acp.Row[]
function M.diff_hints(hints, width)
  return lay_out(hints, width, key_of)
end

--- Hints for the panel: its keys while the cursor is there, and otherwise the commands.
---@param hints acp.Hint[]
---@return acp.Row[]
function M.panel_hints(hints, width)
  if not vim.b.acp_agent_panel then
    return lay_out(hints, width, command_of)
  end
  local typing = vim.startswith(vim.fn.mode(), "i") and #hints > 0 and hints[1][1] ~= "cancel"
  return lay_out(hints, width, key_of, typing and "Esc, then " or nil)
end

function M.help()
  vim.cmd.help("acp-agent-keys")
end

return M
