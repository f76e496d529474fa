package toolworkers

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/self"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

// outputIDLength is how much of its hash names a clipped output.
const outputIDLength = 12

// finish turns what a tool returned into its event, and stores the bodies that
// the event refers to.
func (s *service) finish(ctx context.Context, job protocol.Job, result tool.Result, failure error) (events.ToolFinished, error) {
	finished := events.ToolFinished{
		Status: events.StatusOK, Title: s.withSandboxTmp(job, result.Title), ExitCode: result.ExitCode, Seen: result.Seen,
		PipeFailures: result.PipeFailures, Job: result.Job,
		Diff: s.withSandboxTmp(job, text.Clip(s.Secrets.Mask(result.Diff), maxDiff)),
	}
	if result.Failed || failure != nil {
		finished.Status = events.StatusError
	}
	if result.Unknown {
		finished.Status = events.StatusUnknown
	}
	if failure != nil {
		result.Output = strings.TrimLeft(strings.TrimRight(result.Output, "\n")+"\nError: "+failure.Error(), "\n")
	}
	var err error
	if result.Metadata != nil {
		if finished.Metadata, err = json.Marshal(result.Metadata); err != nil {
			return finished, fmt.Errorf("encode the metadata of %s: %w", job.Call.Name, err)
		}
	}
	// Masking comes first, because clipping could cut a key in two.
	finished.Output = s.Secrets.Mask(strings.ToValidUTF8(s.withSandboxTmp(job, result.Output), "\uFFFD"))
	if len(finished.Output) > job.OutputLimit {
		if finished.Full, err = s.Ledger.PutBlob(ctx, []byte(finished.Output)); err != nil {
			return finished, err
		}
		finished.Output = fmt.Sprintf("%s\n[Clipped. %s {\"id\":%q} pages through all %d bytes.]",
			strings.TrimSuffix(text.Clip(finished.Output, job.OutputLimit), "\n"), self.OutputName,
			finished.Full.Hash[:outputIDLength], finished.Full.Size)
	}
	for _, image := range result.Images {
		blob, err := s.Ledger.PutBlob(ctx, image.Data)
		if err != nil {
			return finished, err
		}
		finished.Images = append(finished.Images, events.Image{Name: image.Name, MediaType: image.MediaType, Blob: blob})
	}
	return finished, nil
}
