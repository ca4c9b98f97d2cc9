-- From a verdict to places in the source, and to the quickfix list.
local state = require("acp-agent.state")
local text = require("acp-agent.text")

---@class acp.Place
---@field path string absolute
---@field line? integer

local M = {}

function M.absolute(path)
  return vim.startswith(path, "/") and path or vim.fs.joinpath(state.cwd, path)
end

local function line_of(path, name)
  local pattern = "%f[%w_]" .. vim.pesc(name) .. "%f[^%w_]"
  for number, line in ipairs(vim.fn.readfile(path)) do
    if line:find(pattern) then
      return number
    end
  end
end

--- Where the agent says that a test is; failing that, where an id like `file::name` points.
---@return acp.Place?
function M.of_test(checks, id)
  local told = vim.tbl_get(checks, "locations", id) or {}
  local file, name = id:gsub("%[.*%]$", ""):match("^(.-)::.-([^:]+)$")
  local path = M.absolute(told.path or file or id)
  if vim.fn.filereadable(path) == 1 then
    return { path = path, line = told.line or name and line_of(path, name) }
  end
end

--- Adds a list, so that the user's own is one :colder away.
---@param review table? the verdict's, which knows where its lines are now
function M.fill_quickfix(verdict, review)
  local checks, items, moved = verdict.checks or {}, {}, {}
  review = review or { failures = {}, unrun = {}, files = {} }
  for _, failure in ipairs(review.failures) do
    moved[failure.test] = failure.line and failure
  end
  local function add(place, kind, words)
    place = place or {}
    table.insert(items, { filename = place.path, lnum = place.line, type = kind, text = words })
  end
  for _, group in ipairs({ { "broken", "E" }, { "still_failing", "W" }, { "lost", "W" } }) do
    for _, id in ipairs(checks[group[1]] or {}) do
      local why = vim.tbl_get(checks, "locations", id, "message")
      local words = ("%s: %s"):format(group[1]:gsub("_", " "), id) .. (why and ": " .. why or "")
      add(moved[id] or M.of_test(checks, id), group[2], text.one_line(words))
    end
  end
  for _, span in ipairs(review.unrun) do
    add({ path = span.path, line = span.start }, "W", "no test ran this")
  end
  for _, file in ipairs(review.files) do
    add({ path = file.path, line = (file.hunks[1] or {}).newStart or 1 }, "", file.status)
  end
  vim.fn.setqflist({}, " ", { title = "acp-agent: " .. verdict.outcome, items = items })
end

return M
