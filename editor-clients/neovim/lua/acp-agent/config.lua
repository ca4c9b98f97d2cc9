-- The user's options, checked when they are given.
local M = {}

---@class acp.Options
---@field cmd? string|string[] the agent's whole command line, or only its program
---@field env? table<string, string>
---@field side? "left"|"right"
---@field width? number columns, or a share of the screen if below 1
---@field auto_review? boolean open a question by itself, unless the user is typing
---@field keys? table<string, string|false>
local DEFAULTS = {
  env = {},
  side = "right",
  width = 0.4,
  auto_review = true,
  keys = {
    accept = "ga",
    choose = "gA",
    reject = "gr",
    take_hunk = "gy",
    drop_hunk = "gn",
    drop_file = "gN",
    next_hunk = "]c",
    previous_hunk = "[c",
    next_file = "]f",
    previous_file = "[f",
    edit = "gf",
    review = "go",
    undo = "gu",
    changes = "gd",
    quickfix = "gq",
    mode = "gm",
    model = "gM",
    sessions = "gs",
    login = "gL",
    restart = "gR",
    cancel = "<C-c>",
    close = "q",
    help = "g?",
  },
}

M.options = DEFAULTS

local function expect(holds, message, ...)
  if not holds then
    error("acp-agent: " .. message:format(...), 0)
  end
end

local function is_command(cmd)
  return type(cmd) == "string" or (type(cmd) == "table" and type(cmd[1]) == "string")
end

---@param given? acp.Options
function M.set(given)
  given = given or {}
  expect(type(given) == "table", "setup() takes a table")
  for name, value in pairs(given) do
    if name == "cmd" then
      expect(is_command(value), "`cmd` must be a program or a list of words")
    else
      expect(DEFAULTS[name] ~= nil, "there is no option `%s`", name)
      expect(type(value) == type(DEFAULTS[name]), "`%s` must be a %s", name, type(DEFAULTS[name]))
    end
  end
  for name, key in pairs(given.keys or {}) do
    expect(DEFAULTS.keys[name], "there is no key `%s`", name)
    expect(key == false or type(key) == "string", "`keys.%s` must be a string or false", name)
  end
  local options = vim.tbl_deep_extend("force", DEFAULTS, given)
  expect(options.side == "left" or options.side == "right", '`side` must be "left" or "right"')
  expect(options.width > 0, "`width` must be above 0")
  M.options = options
end

local here = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p")
local checkout_runner = vim.fn.fnamemodify(here, ":h:h:h:h:h") .. "/scripts/run"

--- A plugin manager clones the whole repository, so the agent is at hand even if not installed.
---@return string[]
function M.command()
  local cmd = M.options.cmd
  if not cmd then
    local installed = vim.fn.executable("acp-agent") == 1
    cmd = not installed and vim.fn.executable(checkout_runner) == 1 and checkout_runner
      or "acp-agent"
  end
  local words = type(cmd) == "string" and { cmd, "--stdio" } or vim.deepcopy(cmd)
  words[1] = words[1]:gsub("^~/", function()
    return vim.uv.os_homedir() .. "/"
  end)
  return words
end

return M
