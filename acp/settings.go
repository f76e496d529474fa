package acp

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/permissions/rule"
)

// modelsWait is how long a new session waits for the providers' lists. Later ones follow as an update.
const modelsWait = time.Second

// The ids of the config options, and the value that leaves one to the model or the config.
const (
	modeOption   = "mode"
	modelOption  = "model"
	effortOption = "effort"
	byDefault    = "default"
)

// settings is what the user has chosen for one session, and what the editor has been told of it.
type settings struct {
	profile     string // empty unless chosen
	model       string
	modelChosen bool
	effort      string
	models      []display.Choice

	announced    bool
	sentProfile  string
	sentCommands []client.SlashCommand
}

// nextTurn returns a request for a turn with the user's choices. It needs the lock.
func (s *session) nextTurn() client.TurnRequest {
	root := s.tree.Root
	request := s.client.RunTurn(client.Summary{ID: root.ID, Events: root.Seq, Model: root.TeamModel})
	if root.Seq > s.summary.Events {
		request.Agent = "" // a flag chose the first persona, and a mention may have switched it since
	}
	if s.modelChosen {
		request.Settings.Model, request.Settings.ModelChosen = s.model, true
	}
	if s.profile != "" {
		request.Settings.Rights.Profile, request.ProfileChosen = s.profile, true
	}
	request.Settings.Effort = s.effort
	return request
}

func (s *session) nextProfile() string {
	next := s.nextTurn()
	return rule.Reopen(s.tree.Root.Settings.Rights, next.Settings.Rights, next.ProfileChosen).Profile
}

// announce returns what the response to a request that opens a session says of it. The rest has to follow
// that response, since an editor drops the updates of a session that it does not know.
func (s *session) announce(request context.Context) (*sdk.SessionModeState, []sdk.SessionConfigOption) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.announced, s.sentProfile, s.sentCommands = false, s.nextProfile(), nil
	listed := len(s.models)
	context.AfterFunc(request, func() { // the SDK ends it once the response is written
		s.showCommands()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.announced = true
		if len(s.models) != listed {
			s.showOptions()
		}
	})
	modes := &sdk.SessionModeState{CurrentModeId: sdk.SessionModeId(s.sentProfile)}
	for _, profile := range display.Profiles() {
		modes.AvailableModes = append(modes.AvailableModes,
			sdk.SessionMode{Id: sdk.SessionModeId(profile.Value), Name: profile.Value, Description: &profile.About})
	}
	return modes, s.options()
}

func (s *session) listModels() <-chan struct{} {
	listed := make(chan struct{})
	go func() {
		defer close(listed)
		providers, _ := s.client.Providers(s.ctx) // without a list, the model in use is still offered
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, provider := range providers {
			for _, model := range provider.Models {
				s.models = append(s.models, display.Choice{Value: model.Name})
			}
		}
		if s.announced && len(s.models) > 0 {
			s.showOptions()
		}
	}()
	return listed
}

func awaitModels(listed <-chan struct{}) {
	select {
	case <-listed:
	case <-time.After(modelsWait):
	}
}

func efforts() []display.Choice {
	return append([]display.Choice{{Value: byDefault, About: "as the model chooses"}}, display.Efforts()...)
}

func (s *session) options() []sdk.SessionConfigOption {
	return []sdk.SessionConfigOption{
		selector(modeOption, "Profile", sdk.SessionConfigOptionCategoryMode, s.nextProfile(), display.Profiles()),
		selector(modelOption, "Model", sdk.SessionConfigOptionCategoryModel, cmp.Or(s.model, byDefault), s.models),
		selector(effortOption, "Effort", sdk.SessionConfigOptionCategoryThoughtLevel, cmp.Or(s.effort, byDefault), efforts()),
	}
}

func selector(
	id sdk.SessionConfigId, name string, category sdk.SessionConfigOptionCategory, current string, choices []display.Choice,
) sdk.SessionConfigOption {
	if checkChoice(name, current, choices) != nil {
		choices = append([]display.Choice{{Value: current}}, choices...)
	}
	var values sdk.SessionConfigSelectOptionsUngrouped
	for _, choice := range choices {
		value := sdk.SessionConfigSelectOption{Value: sdk.SessionConfigValueId(choice.Value), Name: text.Clean(choice.Value)}
		if choice.About != "" {
			value.Description = &choice.About
		}
		values = append(values, value)
	}
	option := sdk.NewSessionConfigOptionSelect(sdk.SessionConfigValueId(current), sdk.SessionConfigSelectOptions{Ungrouped: &values})
	option.Select.Id, option.Select.Name, option.Select.Category = id, name, &category
	return option
}

func checkChoice(name, value string, choices []display.Choice) error {
	var values []string
	for _, choice := range choices {
		values = append(values, choice.Value)
	}
	if !slices.Contains(values, value) {
		return invalid("there is no %s %q; choose one of %s", name, text.OneLine(value, titleLength), strings.Join(values, ", "))
	}
	return nil
}

func (s *session) showOptions() {
	s.sendAside(sdk.SessionUpdate{ConfigOptionUpdate: &sdk.SessionConfigOptionUpdate{ConfigOptions: s.options()}})
}

// showSettings tells the editor of a new profile in both of the protocol's ways.
func (s *session) showSettings() {
	if profile := s.nextProfile(); profile != s.sentProfile && s.sentProfile != "" {
		s.sentProfile = profile
		s.sendAside(sdk.SessionUpdate{CurrentModeUpdate: &sdk.SessionCurrentModeUpdate{CurrentModeId: sdk.SessionModeId(profile)}})
		s.showOptions()
	}
}

func (a *agent) SetSessionMode(ctx context.Context, request sdk.SetSessionModeRequest) (sdk.SetSessionModeResponse, error) {
	s, err := a.find(request.SessionId)
	if err == nil {
		err = s.setProfile(ctx, string(request.ModeId))
	}
	return sdk.SetSessionModeResponse{}, coded(err)
}

func (a *agent) SetSessionConfigOption(
	ctx context.Context, request sdk.SetSessionConfigOptionRequest,
) (response sdk.SetSessionConfigOptionResponse, _ error) {
	chosen := request.ValueId
	if chosen == nil {
		return response, invalid("no option is on or off; give one of an option's values")
	}
	s, err := a.find(chosen.SessionId)
	if err != nil {
		return response, err
	}
	switch value := string(chosen.Value); chosen.ConfigId {
	case modeOption:
		err = s.setProfile(ctx, value)
	case modelOption:
		err = s.setModel(ctx, value)
	case effortOption:
		err = s.setEffort(value)
	default:
		err = invalid("there is no option %q; the options are mode, model and effort", text.OneLine(string(chosen.ConfigId), titleLength))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return sdk.SetSessionConfigOptionResponse{ConfigOptions: s.options()}, coded(err)
}

// setProfile applies a stricter profile at once, and any other from the next turn.
func (s *session) setProfile(ctx context.Context, profile string) (err error) {
	if err := checkChoice("profile", profile, display.Profiles()); err != nil {
		return err
	}
	s.mu.Lock()
	root, turn, inForce := s.tree.Root, s.turn, s.nextProfile()
	if s.tree.Turn != nil && root.Open {
		inForce = root.Settings.Rights.Profile
	}
	stricter := rule.Tightens(inForce, profile) && (turn != nil || root.Seq > 0)
	if turn != nil && !stricter && profile != inForce {
		s.note("the profile " + profile + " applies from the next turn")
	}
	s.profile = profile
	s.showSettings()
	s.mu.Unlock()
	if stricter {
		_, err = s.client.Tighten(ctx, string(s.id), profile, turn)
	}
	return err
}

func (s *session) setModel(ctx context.Context, name string) error {
	if name == byDefault || name == "" {
		return invalid("name a model as PROVIDER/NAME; `kamaji models` lists them")
	}
	chosen, err := s.client.ChooseModel(ctx, name)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.model, s.modelChosen = chosen.Name, true
	}
	return err
}

func (s *session) setEffort(effort string) error {
	err := checkChoice("effort", effort, efforts())
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.effort = strings.TrimPrefix(effort, byDefault)
	}
	return err
}
