package toolworkers

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/internal/protocol"
)

func (s *service) list(ctx context.Context, query protocol.ToolQuery) (listed []protocol.ToolInfo, err error) {
	if query.Discover || len(query.Names) > 0 {
		s.discover(ctx, query)
	}
	picked := s.registry.pick(query.Names)
	infos := make([]protocol.ToolInfo, len(picked))
	for i, t := range picked {
		infos[i] = protocol.ToolInfo{Aliases: append([]string{}, t.Aliases...), Family: t.Family, Kind: t.Kind}
		infos[i].Name = t.Name
	}
	var usable []bool
	if query.Standing != nil {
		if usable, err = protocol.Usable.Call(ctx, s.Bus, protocol.UsableRequest{Standing: *query.Standing, Tools: infos}); err != nil {
			return nil, err
		}
	}
	for i, t := range picked {
		if query.Standing == nil || usable[i] {
			infos[i].Description, infos[i].Schema = t.Description, t.Schema()
			listed = append(listed, infos[i])
		}
	}
	return listed, nil
}

// discover has the sources load the tools that a query could list.
func (s *service) discover(ctx context.Context, query protocol.ToolQuery) []string {
	unknown := slices.DeleteFunc(slices.Clone(query.Names), func(name string) bool { return s.registry.builtIn(name) != nil })
	if len(query.Names) > 0 && len(unknown) == 0 {
		return nil
	}
	wanted := func(prefix string) bool {
		named := len(unknown) == 0 || slices.ContainsFunc(unknown, func(name string) bool { return strings.HasPrefix(name, prefix) })
		return named && !s.registry.isDisabledName(strings.TrimRight(prefix, "_")) && s.mayBeAllowed(ctx, query.Standing, prefix)
	}
	problems := make([][]string, len(s.Sources))
	var all sync.WaitGroup
	for i, source := range s.Sources {
		all.Go(func() { problems[i] = source.Discover(ctx, wanted) })
	}
	all.Wait()
	return slices.Concat(problems...)
}

// mayBeAllowed is false if no rule could allow any tool whose name has a prefix.
func (s *service) mayBeAllowed(ctx context.Context, standing *protocol.Standing, prefix string) bool {
	if standing == nil {
		return true
	}
	request := protocol.UsableRequest{Standing: *standing, Tools: make([]protocol.ToolInfo, 1)}
	request.Tools[0].Name = prefix
	request.Standing.Rights.Allow = []string{"tool(" + prefix + "*)"}
	usable, err := protocol.Usable.Call(ctx, s.Bus, request)
	return err == nil && usable[0]
}
