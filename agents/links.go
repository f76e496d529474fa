package agents

import (
	"context"
	"slices"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/workspace"
)

// readProject returns a workspace's instructions and personas, without those that are
// links to a file that the rules hide. They reach the model with no call to judge.
func (d *driver) readProject(ctx context.Context, root string, rights events.Rights) (protocol.Project, error) {
	project, err := protocol.ReadProject.Call(ctx, d.Bus, root)
	isLink := func(file protocol.File) bool { return file.Target != "" }
	if err != nil || !slices.ContainsFunc(slices.Concat(project.Instructions, project.Personas), isLink) {
		return project, err
	}
	hidden, err := protocol.ListHidden.Call(ctx, d.Bus, protocol.Standing{Workspace: root, Rights: rights})
	covers := hidden.Matcher(root)
	leadsToHidden := func(file protocol.File) bool { return isLink(file) && covers(workspace.Rel(root, file.Target)) }
	project.Instructions = slices.DeleteFunc(project.Instructions, leadsToHidden)
	for i, file := range project.Personas {
		if leadsToHidden(file) {
			project.Personas[i].Text, project.Personas[i].Problem = "", "it is a link to a file that may not be read; replace the link with a file of its own"
		}
	}
	return project, err
}
