-- The rows that stand out from the conversation: the verdict, a question, the plan, a problem.
local calls = require("acp-agent.ui.calls")
local form = require("acp-agent.form")
local keys = require("acp-agent.ui.keys")
local markdown = require("acp-agent.ui.markdown")
local places = require("acp-agent.places")
local questions = require("acp-agent.questions")
local rows = require("acp-agent.ui.rows")
local state = require("acp-agent.state")
local text = require("acp-agent.text")

local M = { OUTDATED = "Files have changed since the verdict. /verify checks again." }

local OUTCOMES = {
  verified = { "✓", "Ok" },
  unverified = { "○", "Accent" },
  failed = { "✗", "Error" },
  error = { "✗", "Error" },
  cancelled = { "■", "Muted" },
}
local TESTS = {
  { "broken", "broke  ", "Error" },
  { "lost", "lost   ", "Warn" },
  { "still_failing", "failing", "Warn" },
  { "flaky", "flaky  ", "Warn" },
  { "altered", "altered", "Warn" },
  { "fixed", "fixed  ", "Ok" },
}
local LISTED = 6 -- Of each kind, until the card is unfolded.
local PROPOSAL_SHOWN = 10

---@return string heading
---@return string style
function M.outcome(verdict)
  local mark, style = unpack(OUTCOMES[verdict.outcome] or { "!", "Warn" })
  return mark .. " " .. verdict.outcome:gsub("_", " "):gsub("^%l", string.upper), style
end

local function add_lines(card, words, style)
  for _, line in ipairs(words ~= "" and text.lines(words) or {}) do
    table.insert(card, { { line, style } })
  end
end

---@param row_of fun(index: integer): acp.Row
local function add_list(card, entry, names, row_of)
  for index, name in ipairs(names or {}) do
    if index > LISTED and not entry.open then
      local more = ("        ▸ %d more"):format(#names - LISTED)
      return table.insert(card, { { more, "Muted" }, folded = true })
    end
    local row = row_of(index)
    table.insert(card, row)
    local failure = vim.tbl_get(entry.verdict, "checks", "locations", name, "message")
    if failure and failure ~= "" then
      local why = { { "        " }, { text.one_line(failure), "Muted" }, place = row.place }
      why.glimpse = not entry.open
      table.insert(card, why)
    end
  end
end

---@param changed { added: integer, removed: integer }
---@return acp.Chunk[]
function M.totals(changed)
  return { { "  +" .. changed.added, "Ok" }, { " -" .. changed.removed, "Error" } }
end

---@return acp.Row?
function M.unseen(review)
  local words = ("What commands changed is not known: %s."):format(review.unseen)
  return review.unseen ~= "" and { { words, "Warn" } } or nil
end

--- The review, if it is of this verdict's changes.
local function review_of(entry)
  return state.review and state.review.verdictId == entry.id and state.review or nil
end

local function is_undone(entry)
  return state.review ~= nil and vim.list_contains(state.review.undone, entry.id)
end

local function verdict_style(entry)
  local past = is_undone(entry) or (review_of(entry) or {}).outdated
  return past and "Muted" or select(2, M.outcome(entry.verdict))
end

--- They are drawn apart from the card, since they change as the cursor moves.
---@param entry acp.Entry
---@return acp.Row[]
function M.verdict_hints(entry, width)
  local review, hints = review_of(entry), {}
  local failing = (entry.verdict.checks or {}).failed or 0
  if failing > 0 and (review or entry == state.verdict) and not is_undone(entry) then
    table.insert(hints, { "quickfix", "go to failure" })
  end
  if review and #review.files > 0 then
    vim.list_extend(hints, { { "changes", "review" }, { "undo", "undo" } })
  end
  return rows.card(keys.panel_hints(hints, width), verdict_style(entry))
end

local function add_tests(card, entry, checks)
  local tally = ("%d passed, %d failed · "):format(checks.passed or 0, checks.failed or 0)
  local scope = checks.scope == "related" and " (related tests only)" or ""
  table.insert(card, { { tally .. checks.command .. scope, "Muted" } })
  for _, group in ipairs(TESTS) do
    local ids = checks[group[1]]
    add_list(card, entry, ids, function(index)
      local function place()
        return places.of_test(checks, ids[index])
      end
      return { { group[2], group[3] }, { " " .. ids[index] }, place = place }
    end)
  end
end

--- The last change has its totals and leads to the review; an earlier one only names its files.
local function add_files(card, entry, review)
  if not review then
    local names = entry.verdict.changed
    return add_list(card, entry, names, function(index)
      local function place()
        return { path = places.absolute(names[index]) }
      end
      return { { "changed", "Muted" }, { " " .. names[index] }, place = place }
    end)
  end
  add_list(card, entry, review.files, function(index)
    local file = review.files[index]
    local row = { { file.status, "Muted" }, { " " .. file.name }, changed = file.name }
    return vim.list_extend(row, M.totals(file))
  end)
  table.insert(card, M.unseen(review))
end

---@param entry acp.Entry
function M.verdict(entry)
  local verdict, review, style = entry.verdict, review_of(entry), verdict_style(entry)
  if verdict.outcome == "no_changes" and not verdict.checks then
    return { { { "No files changed.", "Muted" } } }
  elseif is_undone(entry) then
    local was = verdict.outcome:gsub("_", " ")
    return rows.card({ { { ("Undone (was %s)"):format(was), style } } }, style)
  end
  local card = { { { M.outcome(verdict), style } } }
  add_lines(card, review and review.outdated and M.OUTDATED or "", "Warn")
  add_lines(card, (verdict.reason:gsub("^%l", string.upper)))
  if verdict.checks then
    add_tests(card, entry, verdict.checks)
  end
  add_files(card, entry, review)
  return rows.card(card, style)
end

local function form_rows(question)
  local card = markdown.rows(question.form.message)
  for _, field in ipairs(form.fields(question.form.requestedSchema)) do
    for _, choice in ipairs(field.choices) do
      table.insert(card, { { "• ", "Muted" }, { choice.title } })
    end
  end
  return card
end

--- The first way to allow and to reject have a key each; the others share one.
---@return acp.Hint[]
local function answer_hints(question)
  if question.form then
    return { { "accept", "answer" }, { "reject", "decline" } }
  end
  local hints, others = { question.diff and { "review", "review" } }, {}
  for _, option in ipairs(question.options) do
    local label = option.name:gsub("^%u", string.lower)
    if option == questions.option(question, "allow_once") then
      table.insert(hints, { "accept", label })
    elseif option == questions.option(question, "reject_once") then
      table.insert(hints, { "reject", label })
    else
      table.insert(others, label)
    end
  end
  table.insert(hints, #others > 0 and { "choose", table.concat(others, " · ") } or nil)
  return hints
end

local function permission_rows(question)
  local command = vim.tbl_get(question.call, "rawInput", "command")
  local card = { { { command and "Run this command?" or question.title, "Bold" } } }
  if question.diff then
    local lines, summary = calls.diff(question.diff)
    vim.list_extend(card[1], summary)
    vim.list_extend(card, lines, 1, PROPOSAL_SHOWN)
    local more = #lines - PROPOSAL_SHOWN
    add_lines(card, more > 0 and "… " .. text.count(more, "more line") or "", "Muted")
  end
  table.insert(card[1], question.position and { "  " .. question.position, "Muted" })
  add_lines(card, command or "", "Code")
  local words = calls.words(question.call)
  if question.call.kind == "switch_mode" then -- A plan, to be approved.
    vim.list_extend(card, markdown.rows(words))
  else
    add_lines(card, words)
  end
  return card
end

---@param question acp.Question
function M.question(question, width)
  question.rows = question.rows
    or question.form and form_rows(question)
    or permission_rows(question)
  local card = vim.list_extend({}, question.rows)
  return rows.card(vim.list_extend(card, keys.panel_hints(answer_hints(question), width)), "Warn")
end

local STEPS = {
  pending = { "○ ", "Muted" },
  in_progress = { "◐ ", "Accent", "Bold" },
  completed = { "✓ ", "Ok", "Muted" },
}

---@return acp.Row[] rows none, once the plan is done and the turn is over
function M.plan(steps)
  local card, done = {}, 0
  for _, step in ipairs(steps) do
    local mark, style, text_style = unpack(STEPS[step.status] or STEPS.pending)
    done = done + (step.status == "completed" and 1 or 0)
    table.insert(card, { { mark, style }, { step.content, text_style } })
  end
  if #steps == 0 or (done == #steps and not state.busy()) then
    return {}
  end
  table.insert(card, 1, { { "Plan", "Bold" }, { (" %d/%d"):format(done, #steps), "Muted" } })
  return rows.card(card, "Filler")
end

---@param entry acp.Entry
function M.problem(entry)
  local card = { { { "✗ " .. entry.title, "Error" } } }
  add_lines(card, entry.text)
  return rows.card(card, "Error")
end

return M
