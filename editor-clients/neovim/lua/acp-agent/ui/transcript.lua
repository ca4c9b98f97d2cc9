-- The whole chat as rows: each entry, then what is going on now.
local calls = require("acp-agent.ui.calls")
local cards = require("acp-agent.ui.cards")
local keys = require("acp-agent.ui.keys")
local markdown = require("acp-agent.ui.markdown")
local rows = require("acp-agent.ui.rows")
local state = require("acp-agent.state")
local text = require("acp-agent.text")

local M = {}

local BLANK = { { "" } }
local NOTICES = { warning = "Warn", error = "Error" }

local function plain(words, prefix, style)
  return vim.tbl_map(function(line)
    return { prefix, { line, style } }
  end, text.lines(vim.trim(words)))
end

local looks = { call = calls.rows, verdict = cards.verdict, problem = cards.problem }

function looks.user(entry)
  local said = plain(entry.text, { "" })
  for _, label in ipairs(entry.attached) do
    table.insert(said, { { "+ " .. label, "Muted" } })
  end
  for _, row in ipairs(said) do
    row.fill = "User"
  end
  return rows.card(said, "Accent")
end

function looks.agent(entry)
  return vim.trim(entry.text) == "" and {} or markdown.rows(entry.text)
end

function looks.thought(entry)
  local body = plain(entry.text, { "  │ ", "Filler" }, "Muted")
  if entry.open then
    return vim.list_extend({ { { "▾ Thought", "Muted" } } }, body)
  end
  local size = text.count(select(2, entry.text:gsub("%S+", "")), "word")
  return { { { "▸ Thought · " .. size, "Muted" }, folded = true } }
end

function looks.notice(entry)
  return plain(entry.text, { "· ", "Muted" }, NOTICES[entry.severity] or "Muted")
end

local function clip(row, width)
  local last = table.remove(row)
  local room = width - vim.api.nvim_strwidth(rows.text(row))
  table.insert(row, { text.clip(last[1], room), last[2] })
end

local function rows_of(entry, width)
  if not entry.rows or (entry.width or width) ~= width then
    entry.rows = looks[entry.kind](entry)
    for _, row in ipairs(entry.rows) do
      row.entry = entry
      if row.glimpse then
        entry.width = width
        clip(row, width)
      end
    end
  end
  return entry.rows
end

local function welcome(width)
  local hints = { { "mode", "mode" }, { "model", "model" }, { "sessions", "sessions" } }
  table.insert(hints, { "help", "all keys" })
  return {
    { { "Ask for a change, or about the code.", "Muted" } },
    BLANK,
    { { "/ ", "Key" }, { "commands  ", "Muted" }, { "@ ", "Key" }, { "files", "Muted" } },
    unpack(keys.panel_hints(hints, width)),
  }
end

--- What the agent is doing, or what it needs.
local function present(width)
  if state.questions[1] then
    return cards.question(state.questions[1], width)
  elseif state.phase == "down" then
    return keys.panel_hints(
      { { "restart", state.id and "restart and resume" or "try again" } },
      width
    )
  elseif state.phase == "signed_out" then
    return keys.panel_hints({ { "login", "set up a model" }, { "restart", "try again" } }, width)
  elseif state.busy() then
    return {
      {
        { "Working…  ", "Accent" },
        unpack(keys.panel_hints({ { "cancel", "stop" } }, width)[1] or {}),
      },
    }
  elseif #state.entries == 0 then
    return welcome(width)
  end
  return state.phase == "starting" and { { { "Starting…", "Muted" } } } or {}
end

local function is_step(entry)
  return entry and (entry.kind == "call" or entry.kind == "thought")
end

---@return acp.Row[]
function M.rows(width)
  local all, last = {}, nil
  local function add(block, entry)
    if #block > 0 then
      table.insert(all, #all > 0 and not (is_step(last) and is_step(entry)) and BLANK or nil)
      vim.list_extend(all, block)
      last = entry
    end
  end
  local question = state.questions[1]
  local asked_about = question and state.calls[(question.call or question.form).toolCallId]
  for _, entry in ipairs(state.entries) do
    if entry ~= asked_about then -- The question's card stands in for it.
      add(rows_of(entry, width), entry)
      vim.list_extend(all, entry.kind == "verdict" and cards.verdict_hints(entry, width) or {})
    end
  end
  add(cards.plan(state.plan))
  add(present(width))
  return all
end

return M
