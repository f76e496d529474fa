// Package doctor checks all that Kamaji depends on, and says how to fix what is wrong.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/config"
)

// Status is how a check came out.
type Status string

// The statuses. Only a failure keeps Kamaji from working.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
)

// Finding is the outcome of a check. Unless all is well, its detail holds the remedy.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
}

// Subject is the set-up to examine.
type Subject struct {
	Workspace string
	Getenv    func(string) string
	Environ   []string
	Flags     map[string][]string // as [config.Load] takes them
	Live      bool                // send the model two tiny requests
}

type checker struct {
	config    *config.Config
	environ   []string
	onFinding func(Finding)
}

func (e *checker) report(check string, status Status, format string, values ...any) {
	detail := fmt.Sprintf(format, values...)
	if e.config != nil {
		detail = e.config.Secrets().Mask(detail)
	}
	e.onFinding(Finding{Check: check, Status: status, Detail: detail})
}

// Check reports each finding as it is made. No fault stops the checks that do not
// depend on what is broken, and no model is sent a request unless the subject asks for that.
func Check(ctx context.Context, subject Subject, onFinding func(Finding)) {
	e := &checker{environ: subject.Environ, onFinding: onFinding}
	var loaded bool
	if e.config, loaded = e.checkConfig(subject); e.config == nil {
		return
	}
	if e.checkStateFolder() {
		e.checkServices(ctx)
	}
	if loaded {
		e.checkModels(ctx, subject.Live)
	} else {
		e.report("model", Warning, "not checked; fix the config first")
	}
	e.checkPrograms(ctx)
	e.checkSandbox()
}

// checkConfig falls back on the defaults, so that the other checks can be made.
func (e *checker) checkConfig(subject Subject) (c *config.Config, loaded bool) {
	c, err := config.Load(subject.Workspace, subject.Getenv, subject.Flags)
	if err != nil {
		e.config, _ = config.Locate(subject.Workspace, subject.Getenv) // if that fails, so did Load, for the same reason
		e.report("config", Failed, "%v", err)
		return e.config, false
	}
	e.report("config", OK, "%s", strings.Join(filesOf(c), ", "))
	if notice := c.Notice(); notice != "" {
		e.report("trust", Warning, "%s", notice)
	}
	return c, true
}

func filesOf(c *config.Config) (files []string) {
	for _, file := range []string{c.UserFile(), c.WorkspaceFile()} {
		for _, sources := range c.Sources {
			if slices.Contains(sources, file) && !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	if files == nil {
		return []string{"no file sets anything; yours would be " + c.UserFile()}
	}
	return files
}
