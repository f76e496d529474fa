package loop_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
)

// pricedModel has its prices in US dollars per million tokens.
type pricedModel struct {
	name                                 string
	window                               int
	input, output, cacheRead, cacheWrite float64
}

var (
	defaultModel = pricedModel{"sonnet-5-5", 1_000_000, 2, 10, 0.1, 2.5}
	smallerModel = pricedModel{"200k-window", 200_000, 2, 10, 0.2, 2.5}
)

// keepsOutputs is the last version of the loop that only summarised.
const keepsOutputs = 2

// BenchmarkSessionCost prices the same sessions with and without dropping outputs. It counts, and times nothing.
func BenchmarkSessionCost(b *testing.B) {
	const seeds = 5
	for _, model := range []pricedModel{defaultModel, smallerModel} {
		for _, steps := range []int{30, 100, 300} {
			b.Run(fmt.Sprintf("%s/%d", model.name, steps), func(b *testing.B) {
				var before, after bill
				for b.Loop() {
					before, after = bill{}, bill{}
					for seed := range uint64(seeds) {
						before.play(model, keepsOutputs, steps, seed)
						after.play(model, loop.Version, steps, seed)
					}
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(before.CostUSD/seeds, "$-before")
				b.ReportMetric(after.CostUSD/seeds, "$-after")
				b.ReportMetric(after.CostUSD/before.CostUSD, "ratio")
				b.ReportMetric(float64(after.drops)/seeds, "drops")
				b.ReportMetric(float64(before.summaries)/seeds, "summaries-before")
				b.ReportMetric(float64(after.summaries)/seeds, "summaries-after")
				b.ReportMetric(100*float64(after.Usage.CacheReadTokens)/float64(after.Usage.InputTokens), "%-cached")
			})
		}
	}
}

func TestDroppingOutputsMakesALongSessionCheaper(t *testing.T) {
	var before, after bill
	before.play(defaultModel, keepsOutputs, 300, 0)
	after.play(defaultModel, loop.Version, 300, 0)
	if before.drops > 0 || after.CostUSD > 0.6*before.CostUSD {
		t.Errorf("it cost $%.2f, and with the earlier loop $%.2f and %d drops", after.CostUSD, before.CostUSD, before.drops)
	}
}

// stepKinds is the script's mix. A size in bytes is drawn between its bounds, evenly on a logarithmic scale.
var stepKinds = []struct {
	tool          string
	weight        int
	input, output [2]float64
}{
	{"view", 4, [2]float64{40, 80}, [2]float64{2000, 30_000}},
	{"grep", 2, [2]float64{40, 120}, [2]float64{300, 8000}},
	{"shell_execute", 2, [2]float64{40, 200}, [2]float64{200, 20_000}},
	{"replace_in_file", 2, [2]float64{300, 3000}, [2]float64{100, 300}},
}

const (
	bytesPerToken  = 3.5
	fixedPrompt    = 10_000 // bytes of system prompt, tools and AGENTS.md
	summaryBytes   = 6000
	fetchesPerDrop = 2 // in an extra step after each drop
)

type bill struct {
	events.Spend
	drops, summaries int
}

// costedSession drives the real loop, with a provider that only counts.
type costedSession struct {
	*bill
	model pricedModel
	state loop.State
	cache promptCache
}

func (b *bill) play(model pricedModel, version, steps int, seed uint64) {
	s := costedSession{bill: b, model: model, cache: promptCache{}}
	s.apply(events.TurnStarted{Goal: events.GoalAnswer, LoopVersion: version})
	s.apply(events.ContextSet{Model: model.name, Window: model.window, System: strings.Repeat("s", fixedPrompt)})
	s.apply(events.UserMessage{Text: strings.Repeat("u", 1000)})
	random := rand.New(rand.NewPCG(seed, 0))
	var fetched []string
	for step := 0; step < steps; {
		switch action := s.state.Next()[0].(type) {
		case loop.Record:
			dropped := action.Event.(events.ContextCompacted).Dropped
			s.apply(action.Event)
			s.drops++
			for _, output := range dropped[max(len(dropped)-fetchesPerDrop, 0):] {
				fetched = append(fetched, strings.Repeat("f", output.Bytes))
			}
		case loop.Compact:
			s.apply(action.Finish(s.price(action.Request, false, events.ModelReplied{Text: strings.Repeat("m", summaryBytes)})))
			s.summaries++
		case loop.Think:
			if fetched != nil {
				s.step(events.ModelReplied{Reasoning: strings.Repeat("r", 300)}, "read_output", "0123456789ab", fetched...)
				fetched = nil
				continue
			}
			s.scriptedStep(random)
			step++
		}
	}
}

func (s *costedSession) scriptedStep(random *rand.Rand) {
	filler := func(bounds [2]float64) string {
		return strings.Repeat("x", int(bounds[0]*math.Pow(bounds[1]/bounds[0], random.Float64())))
	}
	pick := random.IntN(10)
	for _, kind := range stepKinds {
		if pick -= kind.weight; pick < 0 {
			reply := events.ModelReplied{Reasoning: filler([2]float64{50, 1500}), Text: filler([2]float64{20, 300})}
			s.step(reply, kind.tool, filler(kind.input), filler(kind.output))
			return
		}
	}
}

func (s *costedSession) step(reply events.ModelReplied, tool, input string, outputs ...string) {
	encoded, _ := json.Marshal([]string{input})
	for range outputs {
		reply.Calls = append(reply.Calls, events.Call{Name: tool, Input: encoded})
	}
	reply.Calls = s.state.NameCalls(reply.Calls)
	s.apply(s.price(s.state.Request(), true, reply))
	for i, call := range reply.Calls {
		s.apply(events.ToolFinished{Call: call.ID, Tool: tool, Status: events.StatusOK, Output: call.ID + outputs[i]})
	}
}

func (s *costedSession) apply(data events.Payload) {
	s.state.Apply(events.Event{Session: "s", Seq: s.state.Seq + 1, Data: data})
	s.Count(data)
}

// price fills in a reply's usage and cost. As in the provider, a summary's request does not ask for caching.
func (s *costedSession) price(request models.Request, caching bool, reply events.ModelReplied) events.ModelReplied {
	prefixes := prefixesOf(request)
	usage := events.Usage{InputTokens: prefixes[len(prefixes)-1].tokens}
	if caching {
		usage.CacheReadTokens = s.cache.serve(prefixes, 0, len(prefixes)-1)
		usage.CacheWriteTokens = usage.InputTokens - usage.CacheReadTokens
	}
	for _, block := range blocksOf(&models.Message{Text: reply.Text, Reasoning: reply.Reasoning, Calls: reply.Calls}) {
		usage.OutputTokens += tokensOf(block)
	}
	plain := usage.InputTokens - usage.CacheReadTokens - usage.CacheWriteTokens
	reply.Usage = usage
	reply.CostUSD = new((float64(plain)*s.model.input + float64(usage.CacheReadTokens)*s.model.cacheRead +
		float64(usage.CacheWriteTokens)*s.model.cacheWrite + float64(usage.OutputTokens)*s.model.output) / 1e6)
	return reply
}

// prefix is a request up to the end of one of its blocks.
type prefix struct {
	hash   [sha256.Size]byte
	tokens int
}

func prefixesOf(request models.Request) []prefix {
	var prefixes []prefix
	digest, tokens := sha256.New(), 0
	add := func(block string) {
		fmt.Fprintf(digest, "%d:%s", len(block), block)
		tokens += tokensOf(block)
		prefixes = append(prefixes, prefix{[sha256.Size]byte(digest.Sum(nil)), tokens})
	}
	add(request.System)
	for _, message := range request.Messages {
		for _, block := range blocksOf(message) {
			add(block)
		}
	}
	return prefixes
}

func blocksOf(message *models.Message) (blocks []string) {
	for _, block := range []string{message.Reasoning, message.Text} {
		if block != "" {
			blocks = append(blocks, block)
		}
	}
	for _, call := range message.Calls {
		blocks = append(blocks, call.ID+call.Name+string(call.Input))
	}
	return blocks
}

func tokensOf(block string) int {
	const framing = 8
	return framing + int(float64(len(block))/bytesPerToken)
}

// promptCache follows Anthropic's rules: an entry is written only at a breakpoint, and a read looks for one in the 20
// blocks that end at each breakpoint. The steps are taken to follow one another before an entry expires.
type promptCache map[[sha256.Size]byte]bool

// serve returns how many tokens are read from the cache. The rest, up to the last breakpoint, are written.
func (c promptCache) serve(prefixes []prefix, breakpoints ...int) (read int) {
	const lookback = 20
	for _, breakpoint := range breakpoints {
		for _, prefix := range prefixes[max(breakpoint-lookback+1, 0) : breakpoint+1] {
			if c[prefix.hash] {
				read = max(read, prefix.tokens)
			}
		}
	}
	for _, breakpoint := range breakpoints {
		c[prefixes[breakpoint].hash] = true
	}
	return read
}
