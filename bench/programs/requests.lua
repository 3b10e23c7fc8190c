-- SPDX-License-Identifier: GPL-2.0
-- Make wrk end after a number of responses, which is this script's argument, and not after a
-- time. Every body must equal the file. wrk must have one thread, as each would count by itself.
local page = assert(io.open("/tmp/www/page")):read("*a")
local wanted
local right = 0

function init(arguments)
	wanted = tonumber(arguments[1])
end

function response(status, headers, body)
	if status ~= 200 or body ~= page then
		io.stderr:write(string.format("a wrong body, with status %d\n", status))
		os.exit(1)
	end
	right = right + 1
	if right == wanted then
		print(string.format("%d right", right))
		os.exit(0)
	end
end
