package web

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/kamaji/kamaji/client"

	"github.com/kamaji/kamaji/web/internal/page"
)

// Export writes the read-only view of a family as one HTML file. It holds what is
// intact, and the report names the rest.
func Export(ctx context.Context, w io.Writer, c *client.Client, family client.Family) (report client.Report, err error) {
	root := client.Summary{ID: family.Root, Root: family.Root}
	if at := slices.IndexFunc(family.Sessions, func(s client.Summary) bool { return s.ID == family.Root }); at >= 0 {
		root = family.Sessions[at]
	}
	session := page.NewSession(root)
	err = c.Read(ctx, root.ID, func(update client.Update) {
		if damaged, ok := update.(client.Damaged); ok {
			report.Damage = append(report.Damage, damaged.DamageError)
		}
		session.Update(update)
	})
	if err != nil {
		return report, err
	}
	changes, err := c.Review(ctx, root, 0)
	if err != nil && !errors.As(err, new(client.DamageError)) {
		return report, err
	}
	session.Review.Load(changes)
	return report, page.Export(w, &session)
}
