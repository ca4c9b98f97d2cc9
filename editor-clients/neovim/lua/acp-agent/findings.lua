-- Puts the findings of a /review in the quickfix list.
local state = require("acp-agent.state")
local text = require("acp-agent.text")

local M = {}

--- Adds a list, so that the user's own is one :colder away.
function M.list(findings)
  local items = vim.tbl_map(function(finding)
    return {
      filename = vim.fs.joinpath(state.cwd, finding.path),
      lnum = finding.line,
      type = finding.status == "confirmed" and "E" or "W",
      text = text.one_line(("%s: %s"):format(finding.status, finding.message)),
    }
  end, findings)
  vim.fn.setqflist({}, " ", { title = "acp-agent: review", items = items })
end

return M
