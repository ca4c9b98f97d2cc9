-- `@file` in a prompt: the files to offer for one, and the names that a prompt has.
local M = {}

local OFFERED = 30
local KEPT = 5000 -- Milliseconds for which a listing serves.
local GIT_PATIENCE = 2000
local WALKED = 20000 -- Files, outside a repository: the folder may be a whole home.
local listing = { root = nil, time = 0, names = {} }

local function tracked(root)
  local git = { "git", "-c", "core.fsmonitor=", "ls-files", "-coz", "--exclude-standard" }
  local listed = vim.fn.executable("git") == 1
    and vim.system(git, { cwd = root }):wait(GIT_PATIENCE)
  return listed and listed.code == 0 and vim.split(listed.stdout, "\0", { trimempty = true })
end

local function walked(root)
  local function is_visited(folder)
    return not vim.fs.basename(folder):find("^%.") and vim.fs.basename(folder) ~= "node_modules"
  end
  local names = {}
  for name, kind in vim.fs.dir(root, { depth = math.huge, skip = is_visited }) do
    table.insert(names, kind ~= "directory" and name or nil)
    if #names == WALKED then
      break
    end
  end
  return names
end

--- The best matches for what follows the `@`, each as it is written in a prompt.
---@return string[]
function M.matching(typed, root)
  if listing.root ~= root or vim.uv.now() - listing.time > KEPT then
    listing = { root = root, names = tracked(root) or walked(root), time = vim.uv.now() }
  end
  local names = typed == "" and listing.names or vim.fn.matchfuzzy(listing.names, typed)
  return vim.tbl_map(function(name)
    return name:find("%s") and ('@"%s"'):format(name) or "@" .. name
  end, vim.list_slice(names, 1, OFFERED))
end

--- The names after each `@`, without the sentence's punctuation.
---@return string[]
function M.named(words)
  local names = {}
  for start in (" " .. words):gmatch("%s()@") do
    local bare = words:match("^%S*", start):gsub("[.,;:!?)]+$", "")
    table.insert(names, words:match('^"([^"\n]+)"', start) or bare)
  end
  return names
end

return M
