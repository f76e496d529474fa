package dashboard

import (
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
)

// from returns an action that picks among one provider's models.
func from(provider string) func(*dashboard, string) {
	return func(d *dashboard, model string) {
		if model != "" {
			d.useModel(qualified(provider, model))
			return
		}
		d.pickModel(title("provider:"+provider), provider)
	}
}

func qualified(provider, model string) string {
	if provider == "" {
		return model
	}
	return provider + "/" + strings.TrimPrefix(model, provider+"/")
}

func (d *dashboard) chooseModel(model string) {
	if model != "" {
		d.useModel(model)
		return
	}
	d.pickModel(title("model"), "")
}

// pickModel lists the models of one provider, or of all. A provider that cannot
// be used is listed with the way to fix that.
func (d *dashboard) pickModel(heading, only string) {
	p := d.pick(heading, "select", nil)
	p.empty = "No model is listed. Type a name to try it."
	p.extra = func(query string) []item {
		name := qualified(only, query)
		return []item{{label: styled.Of(styled.Faint, "try ").Add(styled.Plain, name), choose: func() { d.useModel(name) }}}
	}
	_, settings := d.nextTurnSettings()
	fillLater(p, d.Client.Providers, func(providers []client.Provider) []item {
		var usable, broken []item
		for _, provider := range providers {
			if only != "" && provider.Name != only {
				continue
			}
			for _, model := range provider.Models {
				usable = append(usable, item{
					label: styled.Of(styled.Plain, model.Name), aside: describeModel(model), inUse: model.Name == settings.Model,
					choose: func() { d.useModel(model.Name) },
				})
			}
			if provider.Problem == "" {
				continue
			}
			row := d.unusable(provider.Name, "not available", provider.Problem)
			if provider.NeedsLogin {
				row.aside, row.choose = "log in", func() { d.login(provider.Name) }
			}
			broken = append(broken, row)
		}
		return append(usable, broken...)
	})
}

func describeModel(model client.ListedModel) string {
	var parts []string
	if model.Window > 0 {
		parts = append(parts, view.Tokens(model.Window))
	}
	if in, out := model.InputPrice, model.OutputPrice; in != nil && out != nil && *in+*out > 0 {
		parts = append(parts, fmt.Sprintf("$%.3g/$%.3g", *in, *out))
	}
	return strings.Join(parts, " · ")
}

// useModel takes a model for the turns to come, if it can be opened.
func (d *dashboard) useModel(name string) {
	fetch(d, with(d.Client.ChooseModel, name), func(model client.ChosenModel) {
		d.choices.model, d.info.model, d.info.modelErr = model.Name, model.ModelInfo, nil
		d.setStatus(display.ChosenModel(model))
	})
}
