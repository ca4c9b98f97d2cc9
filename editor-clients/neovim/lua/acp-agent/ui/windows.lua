-- Small things that our windows share.
local M = { MARGIN = 2 }

local LOOK = {
  number = false,
  relativenumber = false,
  signcolumn = "yes:1", -- Reserves the margin, so that line heights are right before a redraw.
  foldcolumn = "0",
  statuscolumn = (" "):rep(M.MARGIN),
  colorcolumn = "",
  cursorline = false,
  foldenable = false,
  list = false,
  spell = false,
  wrap = true,
  linebreak = true,
  breakindent = true,
  breakindentopt = "list:-1",
  showbreak = "NONE",
  smoothscroll = false, -- With 'linebreak', it scrolls the last line out of sight.
  scrolloff = 0,
  fillchars = "eob: ",
  diff = false,
  scrollbind = false,
  cursorbind = false,
  winhighlight = "",
  winfixbuf = true,
}

--- A buffer that outlives its window, and that no text in it can configure.
function M.scratch(name)
  local buf = vim.api.nvim_create_buf(false, true)
  vim.bo[buf].modeline = false
  vim.b[buf].acp_agent = true
  if not pcall(vim.api.nvim_buf_set_name, buf, "acp-agent://" .. name) then
    vim.api.nvim_buf_set_name(buf, ("acp-agent://%d/%s"):format(buf, name))
  end
  return buf
end

--- As :setlocal, so that no other buffer in that window inherits them.
function M.set(win, options)
  for name, value in pairs(options) do
    vim.api.nvim_set_option_value(name, value, { win = win, scope = "local" })
  end
end

--- Undo what a new window inherits from the code or diff that it was split from.
function M.dress_as_text(win)
  M.set(win, LOOK)
end

--- A thin line in place of the window's status line.
function M.rule_off(win)
  M.set(win, { statusline = "%#WinSeparator#%=", fillchars = "eob: ,stl:─,stlnc:─" })
end

function M.is_alive(buf)
  return buf ~= nil and vim.api.nvim_buf_is_loaded(buf)
end

function M.lines(buf)
  return vim.api.nvim_buf_get_lines(buf, 0, -1, true)
end

---@return integer? win the window of this tab page that shows the buffer
function M.showing(buf)
  local win = M.is_alive(buf) and vim.fn.bufwinid(buf) or -1
  return win ~= -1 and win or nil
end

return M
