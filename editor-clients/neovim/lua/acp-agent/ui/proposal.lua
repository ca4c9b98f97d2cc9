-- A proposed edit in diff mode, where the user takes or drops its hunks, or types into it.
-- Invariant: the right side is what would be written. A taken hunk joins the left side, and a
-- dropped one leaves the right.
local DiffView = require("acp-agent.ui.diff")
local state = require("acp-agent.state")
local text = require("acp-agent.text")
local windows = require("acp-agent.ui.windows")

---@class acp.ProposalOptions
---@field header fun(width: integer): acp.Row[]
---@field hints acp.Hint[]
---@field actions table<string, fun()>
---@field on_write fun()

---@class acp.Proposal: acp.DiffView
---@field private took? boolean whether any hunk was taken
local Proposal = setmetatable({}, { __index = DiffView })
Proposal.__index = Proposal

local namespace = vim.api.nvim_create_namespace("acp-agent.proposal")
local STYLES = { taken = "AcpAgentOk", dropped = "AcpAgentError", open = "AcpAgentMuted" }

--- `:wall` and 'autowrite' in another tab page reach the buffer too, and must answer nothing.
local function make_writable(buf, on_write)
  vim.bo[buf].modifiable, vim.bo[buf].buftype, vim.bo[buf].modified = true, "acwrite", false
  vim.api.nvim_create_autocmd("BufWriteCmd", {
    buffer = buf,
    callback = function(event)
      if event.match ~= vim.api.nvim_buf_get_name(buf) then
        vim.fn.writefile(windows.lines(buf), event.match)
        return
      end
      vim.bo[buf].modified = false
      if vim.fn.win_gettype() ~= "autocmd" then
        vim.schedule(on_write) -- After the quitting of a `:wq`.
      end
    end,
  })
  vim.api.nvim_create_autocmd("TextChanged", { buffer = buf, callback = state.changed })
end

---@param options acp.ProposalOptions
---@return acp.Proposal
function Proposal.new(diff, options)
  local self
  self = DiffView.new(diff, {
    header = options.header,
    actions = options.actions,
    hints = function()
      return options.hints
    end,
    caption = function()
      return self:label_hunks()
    end,
    prepare = function(right)
      make_writable(right, options.on_write)
    end,
  })
  return setmetatable(self, Proposal)
end

--- Whether any of the hunks meets this one's lines of the old text, and how far earlier ones move it.
local function among(hunks, hunk)
  local function span(of)
    local first = of[2] == 0 and of[1] + 1 or of[1]
    return first, first + of[2]
  end
  local first, after = span(hunk)
  local shift = 0
  for _, other in ipairs(hunks) do
    local other_first, other_after = span(other)
    if other_after < first then
      shift = shift + other[4] - other[2]
    elseif other_first <= after then
      return true, first + shift
    end
  end
  return false, first + shift
end

--- Write each hunk's number and fate beside it. They are read off the sides, so `u` corrects them.
---@private
---@return acp.Chunk[] totals
function Proposal:label_hunks()
  local old, right = text.lines(self.diff.oldText or ""), windows.lines(self.right)
  local proposed = text.hunks(old, text.lines(self.diff.newText))
  local kept, taken = text.hunks(old, right), text.hunks(old, windows.lines(self.left))
  local counts = { taken = 0, dropped = 0, open = 0 }
  vim.api.nvim_buf_clear_namespace(self.right, namespace, 0, -1)
  for number, hunk in ipairs(proposed) do
    local is_kept, line = among(kept, hunk)
    local fate = not is_kept and "dropped" or among(taken, hunk) and "taken" or "open"
    counts[fate] = counts[fate] + 1
    local label = ("%d/%d %s"):format(number, #proposed, fate == "open" and "" or fate)
    local mark = { virt_text = { { label, STYLES[fate] } }, hl_mode = "combine" }
    vim.api.nvim_buf_set_extmark(self.right, namespace, math.min(line, #right) - 1, 0, mark)
  end
  local totals = (": %d taken, %d dropped"):format(counts.taken, counts.dropped)
  local tail = counts.open == #proposed and ", yours to edit" or totals
  return { { " " .. text.count(#proposed, "hunk") .. tail, "Muted" } }
end

--- Settle the hunk under the cursor, and go to the next, around the end if need be.
---@return "done"|nil done when no hunk is left
function Proposal:decide_hunk(take)
  vim.api.nvim_set_current_win(windows.showing(self.right))
  vim.bo[self.left].modifiable = true
  vim.cmd(("silent! %s %d"):format(take and "diffput" or "diffget", self.left))
  vim.bo[self.left].modifiable = false
  self.took = self.took or take
  local hunks = self:hunks()
  if #hunks == 0 then
    return "done"
  end
  local ahead = vim.iter(hunks):find(function(hunk)
    return hunk.line + hunk.count > self:line()
  end)
  self:go_to((ahead or hunks[1]).line)
  state.changed()
end

--- Whether every hunk was dropped.
function Proposal:is_untouched()
  local old = text.lines(self.diff.oldText or "")
  return not self.took and vim.deep_equal(windows.lines(self.right), old)
end

---@return string? text the right side, if the user has changed it
function Proposal:amended()
  local new, right = self.diff.newText, windows.is_alive(self.right) and windows.lines(self.right)
  if right and not vim.deep_equal(right, text.lines(new)) then
    return text.join(right, new == "" or vim.endswith(new, "\n"))
  end
end

--- The question is going away unanswered. What the user made of the proposal stays in a buffer.
function Proposal:keep_edits()
  if self:amended() then
    local kept = windows.scratch("kept/" .. text.label(self.diff.path, state.cwd))
    vim.api.nvim_buf_set_lines(kept, 0, -1, true, windows.lines(self.right))
    vim.bo[kept].buflisted, vim.b[kept].acp_agent = true, nil
    local words = ("Your version of the proposal is kept in :buffer %d."):format(kept)
    state.add({ kind = "notice", text = words })
  end
end

return Proposal
