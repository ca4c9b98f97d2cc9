-- The review of a turn: its verdict and its files, above one file's diff.
-- Invariant: all of it is the agent's review. The sides are copies, and only the agent takes back.
local DiffView = require("acp-agent.ui.diff")
local cards = require("acp-agent.ui.cards")
local marks = require("acp-agent.ui.marks")
local panel = require("acp-agent.ui.panel")
local session = require("acp-agent.session")
local state = require("acp-agent.state")
local text = require("acp-agent.text")

local M = {}

local view ---@type acp.DiffView?
local review ---@type table
local current = 1 -- Which of the review's files is shown.

local function diff_of(file)
  return { path = file.path, oldText = file.before, newText = file.after or "" }
end

--- Lines that are gone belong to the line below them, or to the last one.
local function first_line(hunk)
  return math.min(hunk.newStart, vim.api.nvim_buf_line_count(view.right))
end

--- The number of the hunk at the cursor, or else of the nearest.
local function hunk_at_cursor()
  local line, nearest, least = view:line(), nil, math.huge
  for number, hunk in ipairs(review.files[current].hunks) do
    local first = first_line(hunk)
    local distance = math.max(first - line, line - (first + math.max(hunk.newLines, 1) - 1), 0)
    if distance < least then
      nearest, least = number, distance
    end
  end
  return nearest
end

local function show_file(number, at_last_hunk)
  current = (number - 1) % #review.files + 1
  local file = review.files[current]
  view:replace(diff_of(file))
  local hunk = file.hunks[at_last_hunk and #file.hunks or 1]
  view:go_to(hunk and first_line(hunk) or 1)
end

local function to_file(step)
  return function()
    show_file(current + step)
  end
end

local function to_hunk(step)
  return function()
    local hunks = review.files[current].hunks
    for number = step > 0 and 1 or #hunks, step > 0 and #hunks or 1, step do
      if (first_line(hunks[number]) - view:line()) * step > 0 then
        return view:go_to(first_line(hunks[number]))
      end
    end
    show_file(current + step, step < 0)
  end
end

local function close()
  local closing = view
  view = nil
  return closing and closing:dispose()
end

--- Follow a newer review of the same turn, and stay at the same place in it.
local function adopt(newer)
  local shown, line = review.files[current], view:line()
  review = newer
  if #review.files == 0 then
    close()
    return text.notify("Nothing of that turn's changes is left.")
  end
  for number, file in ipairs(review.files) do
    if file.path == shown.path then
      current = number
      if not vim.deep_equal(file, shown) then
        view:replace(diff_of(file))
        view:go_to(line)
      end
      return
    end
  end
  show_file(math.min(current, #review.files))
end

local function take_back(whole)
  return function()
    local file = review.files[current]
    local hunk = not whole and file.hunks[hunk_at_cursor()] or {}
    require("acp-agent.ui.attention").expect() -- It may ask about the user's later changes.
    session.take_back(review.turn, file.path, hunk.id)
  end
end

local function edit()
  local place = { path = review.files[current].path, line = view:line() }
  close()
  panel.visit(place)
end

local function verdict_rows()
  local totals = { { text.count(#review.files, "file"), "Bold" }, unpack(cards.totals(review)) }
  if review.outdated then
    table.insert(totals, { "  " .. cards.OUTDATED, "Warn" })
  elseif review.verdict then
    local heading, style = cards.outcome(review.verdict)
    local reason = text.one_line(review.verdict.reason)
    vim.list_extend(totals, { { "  " .. heading, style }, { ": " .. reason } })
  end
  return { totals, cards.unseen(review) }
end

--- A long list shows the part around the current file, so that the diff keeps its room.
local function header(width)
  local rows, room = verdict_rows(), math.max(math.floor(vim.o.lines / 4), 3)
  local first = math.max(math.min(current - math.floor(room / 2), #review.files - room + 1), 1)
  for number = first, math.min(first + room - 1, #review.files) do
    local file = review.files[number]
    local name = text.clip(text.one_line(file.name), width - 24)
    local row = { { number == current and "▸ " or "  ", "Accent" }, { file.status, "Muted" } }
    table.insert(row, { " " .. name, number == current and "Bold" or nil })
    table.insert(rows, vim.list_extend(row, cards.totals(file)))
  end
  return rows
end

local function hints()
  local all = { { "next_hunk", "next hunk" }, { "next_file", "next file" } }
  vim.list_extend(all, { { "drop_hunk", "take back hunk" }, { "drop_file", "take back file" } })
  table.insert(all, #review.failures > 0 and { "quickfix", "go to failure" } or nil)
  return vim.list_extend(all, { { "edit", "edit" }, { "close", "close" }, { "help", "keys" } })
end

local function caption()
  local file = review.files[current]
  local place = (" file %d of %d"):format(current, #review.files)
  local hunk = hunk_at_cursor()
  local unrun = vim.iter(review.unrun):any(function(span)
    return span.path == file.path
  end)
  return {
    { place .. (hunk and (", hunk %d of %d"):format(hunk, #file.hunks) or ""), "Muted" },
    { not (file.before or file.after) and ", not text" or "", "Muted" },
    { unrun and ("  %s not run"):format(marks.SIGN) or "", "Warn" },
  }
end

local function leaving_for(action)
  return function()
    close()
    require("acp-agent")[action]()
  end
end

local OPTIONS = {
  header = header,
  hints = hints,
  caption = caption,
  actions = {
    next_hunk = to_hunk(1),
    previous_hunk = to_hunk(-1),
    next_file = to_file(1),
    previous_file = to_file(-1),
    drop_hunk = take_back(false),
    drop_file = take_back(true),
    edit = edit,
    quickfix = leaving_for("quickfix"),
    undo = leaving_for("undo"),
    close = close,
  },
  prepare = function(right)
    marks.put(right, review, review.files[current].path)
    vim.api.nvim_create_autocmd("CursorMoved", { buffer = right, callback = state.changed })
  end,
}

--- Review the last turn that changed files, starting at the file with this name.
---@param name? string
function M.open(name)
  session.refresh_review(function()
    close()
    review, current = state.review, 1
    if #review.files == 0 then
      return text.notify("There are no changes to review.")
    end
    for number, file in ipairs(review.files) do
      current = file.name == name and number or current
    end
    view = DiffView.new(diff_of(review.files[current]), OPTIONS)
    view:show()
  end)
end

function M.update()
  if not (view and view:is_shown()) or review == state.review then
    return
  elseif state.review and state.review.turn == review.turn then
    return adopt(state.review)
  end
  close()
  text.notify("That review is out of date. :AcpAgentChanges opens one.")
end

--- The user may have typed in the files meanwhile.
vim.api.nvim_create_autocmd("TabEnter", {
  group = vim.api.nvim_create_augroup("acp-agent.turn", {}),
  callback = function()
    if view and view:is_shown() and state.phase == "ready" then
      session.refresh_review()
    end
  end,
})

return M
