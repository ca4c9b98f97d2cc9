-- What the user sends along with a prompt: files, lines, images and diagnostics.
local mentions = require("acp-agent.mentions")
local state = require("acp-agent.state")
local text = require("acp-agent.text")

---@class acp.Attachment
---@field label string
---@field block table an ACP content block

local M = {}

local IMAGES = { png = "png", jpg = "jpeg", jpeg = "jpeg", gif = "gif", webp = "webp" }

local function root()
  return state.cwd or vim.fn.getcwd()
end

local function embedded(label, uri, lines)
  local resource = { uri = uri, text = table.concat(lines, "\n") .. "\n" }
  return { label = label, block = { type = "resource", resource = resource } }
end

local function image(path, kind)
  local file = assert(io.open(path, "rb"))
  local data = vim.base64.encode(file:read("*a"))
  file:close()
  return { type = "image", mimeType = "image/" .. kind, data = data }
end

--- The agent follows a link through our buffers, so it sees unsaved text.
---@return acp.Attachment
function M.file(path)
  local label, kind = text.label(path, root()), IMAGES[path:lower():match("%.(%w+)$")]
  local link = { type = "resource_link", uri = vim.uri_from_fname(path), name = label }
  return { label = label, block = kind and image(path, kind) or link }
end

---@param range? integer[]
---@return acp.Attachment
function M.buffer(buf, range)
  local path = vim.api.nvim_buf_get_name(buf)
  local is_file = path ~= "" and vim.bo[buf].buftype == ""
  if is_file and not range then
    return M.file(path)
  end
  local first, last = unpack(range or { 1, vim.api.nvim_buf_line_count(buf) })
  local name = is_file and text.label(path, root()) or "buffer " .. buf
  local uri = is_file and vim.uri_from_fname(path) or "nvim:///buffer-" .. buf
  return embedded(
    first == last and ("%s:%d"):format(name, first) or ("%s:%d-%d"):format(name, first, last),
    ("%s#L%d-%d"):format(uri, first, last),
    vim.api.nvim_buf_get_lines(buf, first - 1, last, false)
  )
end

---@param range? integer[]
---@return acp.Attachment?
function M.diagnostics(buf, range)
  local name, lines = text.label(vim.api.nvim_buf_get_name(buf), root()), {}
  for _, found in ipairs(vim.diagnostic.get(buf)) do
    local line = found.lnum + 1
    if not range or (line <= range[2] and (found.end_lnum or found.lnum) + 1 >= range[1]) then
      local severity = vim.diagnostic.severity[found.severity]:lower()
      local source = found.source and (" (%s)"):format(found.source) or ""
      local place = ("%s:%d:%d"):format(name, line, found.col + 1)
      table.insert(lines, ("%s: %s: %s%s"):format(place, severity, found.message, source))
    end
  end
  local label = ("%s in %s"):format(text.count(#lines, "diagnostic"), name)
  return #lines > 0 and embedded(label, "nvim:///diagnostics", lines) or nil
end

--- Keep it for the next prompt, in place of an older one of the same name.
---@param attachment acp.Attachment
function M.add(attachment)
  state.attachments = vim.tbl_filter(function(other)
    return other.label ~= attachment.label
  end, state.attachments)
  table.insert(state.attachments, attachment)
  state.changed()
end

--- All that was kept for this prompt, and the files that it names as @path.
---@return acp.Attachment[]
function M.take(words)
  for _, name in ipairs(mentions.named(words)) do
    local path = vim.startswith(name, "/") and name or vim.fs.joinpath(root(), name)
    if vim.fn.filereadable(path) == 1 then
      M.add(M.file(path))
    end
  end
  local taken = state.attachments
  state.attachments = {}
  return taken
end

return M
