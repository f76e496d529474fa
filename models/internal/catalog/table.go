package catalog

// Date is when the tables were current. Each price is the maker's list price on
// which two published tables agreed: those of the pi-ai and genai-prices packages.
const Date = "2026-12-11"

var anthropic = []row{
	{"claude-fable-5", 1_000_000, 128_000, "low medium high max", rates{10, 50, 1, 12.5}, 0, rates{}},
	{"claude-fable-5-1", 1_000_000, 128_000, "low medium high max", rates{10, 50, 0.25, 12.5}, 0, rates{}},
	{"claude-fable-5-2", 1_000_000, 128_000, "low medium high max", rates{8, 40, 0.2, 10}, 0, rates{}},
	{"claude-haiku-4-5", 200_000, 64_000, byBudget, rates{1, 5, 0.1, 1.25}, 0, rates{}},
	{"claude-haiku-5-5", 1_000_000, 128_000, "none low medium high max", rates{0.1, 0.5, 0.01, 0.125},
		100_000, rates{0.5, 2.5, 0.05, 0.625}},
	{"claude-opus-4-5", 200_000, 64_000, byBudget, rates{5, 25, 0.5, 6.25}, 0, rates{}},
	{"claude-opus-4-6", 1_000_000, 128_000, "none low medium high max", rates{5, 25, 0.5, 6.25}, 0, rates{}},
	{"claude-opus-4-7", 1_000_000, 128_000, "none low medium high max", rates{5, 25, 0.5, 6.25}, 0, rates{}},
	{"claude-opus-4-8", 1_000_000, 128_000, "none low medium high max", rates{5, 25, 0.5, 6.25}, 0, rates{}},
	{"claude-opus-5", 1_000_000, 128_000, "none low medium high max", rates{5, 25, 0.5, 6.25}, 0, rates{}},
	{"claude-opus-5-5", 1_000_000, 128_000, "low medium high max", rates{4, 20, 0.2, 5}, 0, rates{}},
	{"claude-sonnet-4-6", 1_000_000, 128_000, "none low medium high max", rates{3, 15, 0.3, 3.75}, 0, rates{}},
	{"claude-sonnet-5", 1_000_000, 128_000, "none low medium high max", rates{2, 10, 0.2, 2.5}, 0, rates{}},
	{"claude-sonnet-5-5", 1_000_000, 128_000, "low medium high max", rates{2, 10, 0.1, 2.5}, 0, rates{}},
}

var openai = []row{
	{"gpt-4.1", 1_047_576, 32_768, never, rates{2, 8, 0.5, 2}, 0, rates{}},
	{"gpt-4.1-mini", 1_047_576, 32_768, never, rates{0.4, 1.6, 0.1, 0.4}, 0, rates{}},
	{"gpt-4o", 128_000, 16_384, never, rates{2.5, 10, 1.25, 2.5}, 0, rates{}},
	{"gpt-4o-mini", 128_000, 16_384, never, rates{0.15, 0.6, 0.075, 0.15}, 0, rates{}},
	{"gpt-5", 272_000, 128_000, "minimal low medium high", rates{1.25, 10, 0.125, 1.25}, 0, rates{}},
	{"gpt-5-mini", 272_000, 128_000, "minimal low medium high", rates{0.25, 2, 0.025, 0.25}, 0, rates{}},
	{"gpt-5-nano", 272_000, 128_000, "minimal low medium high", rates{0.05, 0.4, 0.005, 0.05}, 0, rates{}},
	{"gpt-5.1", 272_000, 128_000, "none low medium high", rates{1.25, 10, 0.125, 1.25}, 0, rates{}},
	{"gpt-5.2", 272_000, 128_000, "none low medium high xhigh", rates{1.75, 14, 0.175, 1.75}, 0, rates{}},
	{"gpt-5.3-codex", 272_000, 128_000, "none low medium high xhigh", rates{1.75, 14, 0.175, 1.75}, 0, rates{}},
	{"gpt-5.4", 272_000, 128_000, "none low medium high xhigh", rates{2.5, 15, 0.25, 2.5}, 272_000, rates{5, 22.5, 0.5, 5}},
	{"gpt-5.4-mini", 272_000, 128_000, "none low medium high xhigh", rates{0.75, 4.5, 0.075, 0.75}, 0, rates{}},
	{"gpt-5.4-nano", 272_000, 128_000, "none low medium high xhigh", rates{0.2, 1.25, 0.02, 0.2}, 0, rates{}},
	{"gpt-5.5", 272_000, 128_000, "none low medium high xhigh", rates{5, 30, 0.5, 5}, 272_000, rates{10, 45, 1, 10}},
	{"gpt-5.6-luna", 272_000, 128_000, "none low medium high max", rates{0.2, 1.2, 0.02, 0.25}, 272_000, rates{0.4, 1.8, 0.04, 0.5}},
	{"gpt-5.6-terra", 272_000, 128_000, "none low medium high max", rates{2, 12, 0.2, 2.5}, 272_000, rates{4, 18, 0.4, 5}},
	{"gpt-6-astra", 272_000, 128_000, "low medium high max", rates{10, 50, 1, 12.5}, 272_000, rates{20, 75, 2, 25}},
	{"gpt-6-luna", 272_000, 128_000, "none low medium high max", rates{0.1, 0.5, 0.01, 0.125}, 272_000, rates{0.2, 0.75, 0.02, 0.25}},
	{"gpt-6-sol", 272_000, 128_000, "none low medium high max", rates{2, 10, 0.2, 2.5}, 272_000, rates{4, 15, 0.4, 5}},
	{"gpt-6.1-sol", 272_000, 128_000, "low medium high max", rates{2, 10, 0.1, 2.5}, 272_000, rates{4, 15, 0.2, 5}},
	{"gpt-6.1-terra", 272_000, 128_000, "none low medium high max", rates{1, 5, 0.05, 1.25}, 272_000, rates{2, 7.5, 0.1, 2.5}},
	{"gpt-6.2-astra", 272_000, 128_000, "low medium high max", rates{8, 40, 0.4, 10}, 272_000, rates{16, 60, 0.8, 20}},
	{"gpt-6.2-sol", 272_000, 128_000, "low medium high max", rates{2, 10, 0.1, 2.5}, 272_000, rates{4, 15, 0.2, 5}},
	{"gpt-6.3-astra", 272_000, 128_000, "low medium high max", rates{8, 40, 0.4, 10}, 272_000, rates{16, 60, 0.8, 20}},
	{"o3", 200_000, 100_000, "low medium high", rates{2, 8, 0.5, 2}, 0, rates{}},
}
