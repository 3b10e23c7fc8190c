-- SPDX-License-Identifier: GPL-2.0
-- Compare every body with the file, and end wrk's report with one line of figures.
local page = assert(io.open("/tmp/www/page")):read("*a")
local threads = {}
wrong = 0

function setup(thread)
	table.insert(threads, thread)
end

function response(status, headers, body)
	if status ~= 200 or body ~= page then
		wrong = wrong + 1
	end
end

function done(summary, latency)
	local total = 0
	for _, thread in ipairs(threads) do
		total = total + thread:get("wrong")
	end
	print(string.format("requests=%d wrong=%d us=%d p99_us=%d",
		summary.requests, total, summary.duration, latency:percentile(99)))
end
