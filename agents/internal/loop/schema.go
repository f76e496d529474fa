package loop

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

const misfitLength = 1000

// CheckSchema fails unless answers can be held to a JSON Schema.
func CheckSchema(schema json.RawMessage) error {
	_, err := resolveSchema(schema)
	return err
}

func resolveSchema(schema json.RawMessage) (*jsonschema.Resolved, error) {
	var parsed jsonschema.Schema
	if bytes.IndexAny(schema, "{tf") != 0 {
		return nil, errors.New(`it must be a JSON object, such as {"type": "object"}`)
	}
	if err := json.Unmarshal(schema, &parsed); err != nil {
		return nil, err
	}
	// The validator knows two drafts, and refuses every value under any other.
	switch draft := parsed.Schema; {
	case strings.Contains(draft, "draft-07"), strings.Contains(draft, "draft-06"):
		parsed.Schema = "http://json-schema.org/draft-07/schema#"
	case draft == "", strings.Contains(draft, "2020-12"):
		parsed.Schema = ""
	default:
		return nil, fmt.Errorf("its $schema is %s; use draft-07 or 2020-12", draft)
	}
	return parsed.Resolve(nil)
}

// Structured returns the answer as JSON on one line, if it fits the turn's schema.
// The JSON may stand in a code block, as long as there is only one.
func (t *Turn) Structured() (json.RawMessage, error) {
	written := strings.TrimSpace(t.Answer)
	if _, block, opened := strings.Cut("\n"+written, "\n```"); opened {
		_, block, _ = strings.Cut(block, "\n")
		if block, rest, closed := strings.Cut(block, "\n```"); closed && !strings.Contains(rest, "```") {
			written = block
		}
	}
	var value any // its shape is what is being checked
	if err := json.Unmarshal([]byte(written), &value); err != nil {
		return nil, fmt.Errorf("it is not one JSON value: %w", err)
	}
	schema, err := resolveSchema(t.AnswerSchema)
	if err != nil {
		return nil, err
	}
	if err := schema.Validate(value); err != nil {
		return nil, errors.New(text.Clip(strings.TrimPrefix(err.Error(), "validating root: "), misfitLength))
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, []byte(written))
	return compact.Bytes(), err
}

// holdToSchema returns what is due if the answer does not fit, and otherwise nil.
func (s *State) holdToSchema() Action {
	if s.Turn.AnswerSchema == nil {
		return nil
	}
	switch _, err := s.Turn.Structured(); {
	case err == nil:
		return nil
	case s.Turn.misfits >= maxRetries:
		return s.finish(events.ReasonLimit, fmt.Sprintf("the answer still does not fit the schema after %d corrections: %v", maxRetries, err))
	default:
		return notify(reasonMisfit, fmt.Sprintf("Your answer does not fit the schema: %v\n%s", err, AskForSchema(s.Turn.AnswerSchema)))
	}
}

// AskForSchema words a turn's schema for the model.
func AskForSchema(schema json.RawMessage) string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, schema) // CheckSchema has read it
	return "A program reads your final answer. Make it one JSON value, with no other text, that fits this JSON Schema:\n" + compact.String()
}
