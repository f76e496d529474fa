package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/providers"
)

// Below this, the prompt and one file leave little room for work.
const smallWindow = 16_000

// checkModels asks each provider for its list, which tries its key and costs nothing.
func (e *checker) checkModels(ctx context.Context) {
	set := providers.New(e.config, e.environ)
	model, err := set.Open(ctx, e.config.Model)
	inUse := ""
	if err != nil {
		e.report("model", Failed, "%v", err)
	} else {
		info := model.Info()
		inUse = info.Name
		e.report("model", OK, "%s, with a window of %d tokens", info.Name, info.Window)
		if info.Window < smallWindow {
			e.report("model", Warning,
				"that window leaves little room; choose a model with a larger one, or set KAMAJI_CONTEXT_TOKENS if it has more")
		}
		if !info.Priced {
			e.report("price", Warning,
				"unknown, so max-cost cannot stop a turn; set input and output under [prices.%q] in %s", info.Name, e.config.UserFile())
		}
	}
	for _, provider := range set.List(ctx) {
		if provider.SetUp {
			e.checkProvider(provider, inUse)
		}
	}
}

func (e *checker) checkProvider(provider protocol.Provider, inUse string) {
	name, _, named := strings.Cut(inUse, "/")
	isInUse := func(model protocol.ListedModel) bool { return strings.HasPrefix(model.Name, inUse) } // a list adds tags and dates
	switch {
	case provider.Problem != "" && name == provider.Name:
		e.report(provider.Name, Failed, "%s", provider.Problem)
	case provider.Problem != "":
		e.report(provider.Name, Warning, "%s", provider.Problem)
	case provider.API == "q":
		e.report(provider.Name, OK, "%s; its login is not checked", provider.Address)
	case named && name == provider.Name && !slices.ContainsFunc(provider.Models, isInUse):
		e.report(provider.Name, Warning, "%s answers, but does not list %s; `kamaji models` gives the names", provider.Address, inUse)
	default:
		e.report(provider.Name, OK, "%s answers; models: %d", provider.Address, len(provider.Models))
	}
}
