-- One file's change in Neovim's diff mode, under a header, in a tab page of its own.
-- Invariant: closing the tab keeps both sides as they are.
local keys = require("acp-agent.ui.keys")
local rows = require("acp-agent.ui.rows")
local state = require("acp-agent.state")
local text = require("acp-agent.text")
local windows = require("acp-agent.ui.windows")

---@class acp.DiffOptions
---@field header fun(width: integer): acp.Row[] shown above the two sides, and above the hints
---@field hints fun(): acp.Hint[]
---@field caption fun(): acp.Chunk[] above the right side
---@field actions table<string, fun()>
---@field prepare? fun(right: integer) called with each new buffer of the right side

---@class acp.DiffView
---@field diff table
---@field left? integer
---@field right? integer
---@field private options acp.DiffOptions
---@field private top? integer the header's buffer
---@field private painted acp.Row[] what that shows
---@field private columns? integer of the screen, when the sides were last made equal
---@field private tab? integer
---@field private origin? integer the window to go back to
local DiffView = {}
DiffView.__index = DiffView

local COLOURS = "DiffAdd:AcpAgent%s,DiffChange:AcpAgent%s,DiffText:AcpAgent%sText,"
  .. "DiffTextAdd:AcpAgent%sText,DiffDelete:AcpAgentFiller,Folded:AcpAgentMuted"
local HIDING = { "iwhite", "iwhiteall", "iwhiteeol", "iblank", "icase" }

local by_tab = {} ---@type table<integer, acp.DiffView>

--- A review must show every difference, whatever the user ignores in other diffs.
local function hide_nothing_until_closed(win)
  local theirs = vim.o.diffopt
  vim.opt.diffopt:remove(HIDING)
  if vim.o.diffopt ~= theirs then
    vim.api.nvim_create_autocmd("WinClosed", {
      pattern = tostring(win),
      once = true,
      callback = function()
        vim.o.diffopt = theirs
      end,
    })
  end
end

---@param options acp.DiffOptions
function DiffView.new(diff, options)
  return setmetatable({ diff = diff, options = options }, DiffView)
end

--- Look at a change that has been made.
function DiffView.browse(diff)
  local view = DiffView.new(diff, {
    header = function()
      return {}
    end,
    hints = function()
      return { { "close", "close" } }
    end,
    caption = function()
      return { { " after", "Muted" } }
    end,
    actions = {},
  })
  view:show()
  vim.bo[view.left].bufhidden, vim.bo[view.right].bufhidden = "wipe", "wipe"
end

---@return acp.DiffView? view the one in this tab page
function DiffView.current()
  return by_tab[vim.api.nvim_get_current_tabpage()]
end

---@private
function DiffView:bind(buf)
  local function close()
    self:hide()
  end
  keys.bind(buf, vim.tbl_extend("keep", self.options.actions, { close = close, help = keys.help }))
end

---@private
function DiffView:side(name, content)
  local buf = windows.scratch(name .. "/" .. text.label(self.diff.path, state.cwd))
  local undolevels = vim.bo[buf].undolevels
  vim.bo[buf].undolevels = -1 -- So that `u` stops at the proposal, not at an empty buffer.
  vim.api.nvim_buf_set_lines(buf, 0, -1, true, text.lines(content))
  vim.bo[buf].undolevels, vim.bo[buf].modifiable = undolevels, false
  local filetype = vim.filetype.match({ filename = self.diff.path, buf = buf })
  -- A file type's plugin may fail, as for want of a parser; the diff is still good.
  pcall(vim.api.nvim_set_option_value, "filetype", filetype or "", { buf = buf })
  self:bind(buf)
  return buf
end

---@private
function DiffView:make_sides()
  if not windows.is_alive(self.left) then
    self.left = self:side("before", self.diff.oldText or "")
  end
  if not windows.is_alive(self.right) then
    self.right = self:side("after", self.diff.newText)
    if self.options.prepare then
      self.options.prepare(self.right)
    end
  end
end

local function left_caption(diff)
  local old, new, note = diff.oldText, diff.newText, ""
  if old and old ~= "" and new ~= "" and vim.endswith(old, "\n") ~= vim.endswith(new, "\n") then
    note = (vim.endswith(new, "\n") and "Adds" or "Removes") .. " the last line break."
  end
  -- If it is too long, the path's start is what goes.
  return " %<"
    .. rows.bar({
      { text.label(diff.path, state.cwd), "Bold" },
      { old and "  before  " or "  new file  ", "Muted" },
      { note, "Warn" },
    })
end

local function dress(win, style)
  vim.api.nvim_win_call(win, vim.cmd.diffthis)
  windows.set(win, {
    statusline = " ",
    winbar = " ",
    winhighlight = COLOURS:gsub("%%s", style) .. ",StatusLine:WinBar,StatusLineNC:WinBarNC",
    fillchars = "diff:╱,fold: ,eob: ",
    foldcolumn = "0",
    signcolumn = "auto",
    number = true,
    winfixbuf = true,
  })
end

---@private
function DiffView:open_header()
  self.top, self.painted = windows.scratch("review"), {}
  vim.bo[self.top].bufhidden = "wipe"
  self:bind(self.top)
  local win = vim.api.nvim_open_win(self.top, false, { split = "above", win = -1, height = 1 })
  windows.dress_as_text(win)
  windows.set(win, { winbar = "", winfixheight = true })
  windows.rule_off(win)
end

---@private
function DiffView:draw_header(win)
  local width = vim.api.nvim_win_get_width(win) - windows.MARGIN
  local fresh = self.options.header(width)
  vim.list_extend(fresh, keys.diff_hints(self.options.hints(), width))
  rows.paint(self.top, self.painted, fresh)
  self.painted = fresh
  vim.api.nvim_win_set_height(win, vim.api.nvim_win_text_height(win, {}).all)
  vim.api.nvim_win_call(win, function()
    vim.fn.winrestview({ topline = 1 })
  end)
end

function DiffView:draw()
  if not self:is_shown() then
    return
  end
  local left, top = windows.showing(self.left), windows.showing(self.top)
  if self.columns ~= vim.o.columns then
    self.columns = vim.o.columns
    vim.api.nvim_win_set_width(left, math.floor(vim.o.columns / 2))
  end
  windows.set(left, { winbar = left_caption(self.diff) })
  windows.set(windows.showing(self.right), { winbar = rows.bar(self.options.caption()) .. "%<" })
  if top then
    self:draw_header(top)
  end
end

function DiffView:is_shown()
  return windows.showing(self.left) ~= nil and windows.showing(self.right) ~= nil
end

function DiffView:show()
  if self.tab and vim.api.nvim_tabpage_is_valid(self.tab) then
    vim.api.nvim_set_current_tabpage(self.tab)
    if self:is_shown() then
      return
    end
    self:hide()
  end
  self:make_sides()
  self.origin = vim.api.nvim_get_current_win()
  vim.cmd("tab sbuffer " .. self.left)
  local tab = vim.api.nvim_get_current_tabpage()
  self.tab, by_tab[tab] = tab, self
  local left = vim.api.nvim_get_current_win()
  local right = vim.api.nvim_open_win(self.right, true, { split = "right", win = left })
  self:open_header() -- Before diff mode, which a new window would join.
  hide_nothing_until_closed(right)
  dress(left, "Removed")
  dress(right, "Added")
  self:draw()
  self:go_to((self:hunks()[1] or {}).line or 1)
  vim.api.nvim_create_autocmd("WinClosed", {
    pattern = { tostring(left), tostring(right) },
    once = true,
    callback = vim.schedule_wrap(function()
      return self.tab == tab and self:hide()
    end),
  })
end

--- Show another change in the same windows.
function DiffView:replace(diff)
  local left, right = windows.showing(self.left), windows.showing(self.right)
  local old = { self.left, self.right }
  vim.cmd("diffoff!")
  self.diff, self.left, self.right = diff, nil, nil
  self:make_sides()
  for win, buf in pairs({ [left] = self.left, [right] = self.right }) do
    windows.set(win, { winfixbuf = false })
    vim.api.nvim_win_set_buf(win, buf)
  end
  for _, buf in ipairs(old) do
    vim.api.nvim_buf_delete(buf, { force = true })
  end
  dress(left, "Removed")
  dress(right, "Added")
  self:draw()
end

function DiffView:hide()
  local tab = self.tab
  self.tab, by_tab[tab or 0] = nil, nil
  if tab and vim.api.nvim_tabpage_is_valid(tab) then
    local here = tab == vim.api.nvim_get_current_tabpage()
    if here then
      vim.cmd.stopinsert() -- Or the next keys would be typed into another file.
    end
    if #vim.api.nvim_list_tabpages() == 1 then
      vim.cmd.tabnew()
    end
    -- Only our windows: the user may have opened others beside them.
    for _, win in ipairs(vim.api.nvim_tabpage_list_wins(tab)) do
      if vim.api.nvim_win_is_valid(win) and vim.b[vim.api.nvim_win_get_buf(win)].acp_agent then
        vim.api.nvim_win_close(win, true)
      end
    end
    if here and vim.api.nvim_win_is_valid(self.origin) then
      vim.api.nvim_set_current_win(self.origin)
    end
  end
  state.changed()
end

function DiffView:dispose()
  self:hide()
  for _, buf in ipairs({ self.left, self.right }) do
    pcall(vim.api.nvim_buf_delete, buf, { force = true })
  end
end

--- Where the sides differ, on the right one. Lines that are gone belong to the line below them.
---@return { line: integer, count: integer }[]
function DiffView:hunks()
  local right = windows.lines(self.right)
  return vim.tbl_map(function(hunk)
    local line = hunk[4] == 0 and hunk[3] + 1 or hunk[3]
    return { line = math.min(line, #right), count = math.max(hunk[4], 1) }
  end, text.hunks(windows.lines(self.left), right))
end

--- Diff mode keeps the right side's cursor level with the left one's.
function DiffView:line()
  return vim.fn.line(".", windows.showing(self.right))
end

function DiffView:go_to(line)
  vim.api.nvim_set_current_win(windows.showing(self.right))
  vim.cmd.diffupdate()
  vim.fn.cursor(line, 1)
  vim.cmd("normal! ^zvzz")
end

return DiffView
