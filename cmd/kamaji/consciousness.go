package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/text"
)

func newConsciousness() *cobra.Command {
	cmd := command("consciousness", "Show how the agents have behaved here, and what they have learned", noSuchCommand)
	asJSON, query := addJSONFlag(cmd), addMindFlags(cmd)
	cmd.RunE = withTracker(func(cmd *cobra.Command, a *app.App, _ []string) error {
		mind, err := a.Mind(cmd.Context(), query(a))
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(cmd, mind)
		}
		return printMind(cmd, mind)
	})
	lessons := mindList("lessons", "List the lessons, and whether they have helped", (*client.Client).Lessons, 0, printLesson)
	lessons.AddCommand(newDeleteLesson())
	cmd.AddCommand(
		mindList("thoughts", "List the latest plans, reasoning and reflections", (*client.Client).Thoughts, 10, printThought),
		mindList("questions", "List the questions put to you, and those that failures raised", (*client.Client).Inquiries, 0, printInquiry),
		mindList("personality", "Show each persona's measured traits, week by week", (*client.Client).Personalities, 0, printPersonality),
		lessons,
	)
	return cmd
}

func withTracker(use appFunc) runFunc {
	return withApp(func(cmd *cobra.Command, a *app.App, args []string) error {
		if err := a.ServeTracker(cmd.Context()); err != nil {
			return err
		}
		return use(cmd, a, args)
	})
}

func addMindFlags(cmd *cobra.Command) func(*app.App) client.MindQuery {
	all := cmd.Flags().Bool("all", false, "cover every workspace, not only this one")
	return func(a *app.App) client.MindQuery {
		if *all {
			return client.MindQuery{}
		}
		return client.MindQuery{Workspace: a.Config.Workspace}
	}
}

type mindLister[Item any] func(*client.Client, context.Context, client.MindQuery) ([]Item, error)

func mindList[Item any](name, short string, list mindLister[Item], most int, show func(*cobra.Command, Item) error) *cobra.Command {
	cmd := command(name, short, noSuchCommand)
	asJSON, query := addJSONFlag(cmd), addMindFlags(cmd)
	limit := cmd.Flags().Uint16P("limit", "n", uint16(most), "show at most this many; 0 for all")
	cmd.RunE = withTracker(func(cmd *cobra.Command, a *app.App, _ []string) error {
		asked := query(a)
		asked.Limit = int(*limit)
		items, err := list(a.Client, cmd.Context(), asked)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(cmd, items...)
		case len(items) == 0:
			cmd.PrintErrln("[nothing has been recorded yet]")
		}
		for i, item := range items {
			if i > 0 {
				cmd.Println()
			}
			if err := show(cmd, item); err != nil {
				return err
			}
		}
		return nil
	})
	return cmd
}

func newDeleteLesson() *cobra.Command {
	return &cobra.Command{
		Use: "delete ID", Short: "Never give a lesson to an agent again", Args: between(1, 1),
		RunE: withTracker(func(cmd *cobra.Command, a *app.App, args []string) error {
			lesson, err := a.DeleteLesson(cmd.Context(), args[0])
			if err == nil {
				printEntry(cmd, "Deleted "+lesson.ID, lesson.Text)
			}
			return err
		}),
	}
}

func printMind(cmd *cobra.Command, mind client.Mind) error {
	awareness := "no figure yet: " + mind.Awareness() + " with a stated confidence"
	if f := mind.Forecasts; mind.SelfAwareness != nil {
		awareness = fmt.Sprintf("%s; stated %.0f%% on average, and %.0f%% passed; always stating that would score %.2f",
			mind.Awareness(), 100**f.Confidence, 100**f.PassRate, *f.Baseline)
	}
	rows := [][]string{
		{"Self-awareness", awareness},
		{"Thoughts", fmt.Sprint(mind.Thoughts)},
		{"Questions", fmt.Sprintf("%d, %d open", mind.Questions, mind.OpenQuestions)},
		{"Mistakes", fmt.Sprintf("%d, %d fixed", mind.Mistakes, mind.Fixed)},
		{
			"Lessons", fmt.Sprintf("%d in use, %d retired, %s", mind.Lessons, mind.RetiredLessons,
				display.Count(mind.Recurrences, "recurrence")),
		},
	}
	cmd.Printf("Measured over %s.\n\n", display.Count(mind.Sessions, "session"))
	if err := printTable(cmd, rows); err != nil {
		return err
	}
	cmd.Printf("\n%s\n\n", mind.Description)
	return printTraits(cmd, mind.Traits, nil)
}

func printTraits(cmd *cobra.Command, traits []client.Trait, weeks []client.Week) error {
	const shownWeeks = 4
	weeks = weeks[max(0, len(weeks)-shownWeeks):]
	rows := [][]string{{"TRAIT", "HOW OFTEN IT", "OVERALL"}}
	for _, trait := range traits {
		rows = append(rows, []string{trait.Name, trait.Measures, trait.Figure()})
	}
	for _, week := range weeks {
		rows[0] = append(rows[0], week.Start)
		for i, trait := range week.Traits {
			rows[i+1] = append(rows[i+1], trait.Figure())
		}
	}
	return printTable(cmd, rows)
}

func printPersonality(cmd *cobra.Command, p client.Personality) error {
	printEntry(cmd, p.Agent+", "+display.Count(p.Turns, "turn"), p.Description)
	return printTraits(cmd, p.Traits, p.Weeks)
}

func printThought(cmd *cobra.Command, thought client.Thought) error {
	printEntry(cmd, thought.Kind+", "+formatTrace(thought.Trace), thought.Text)
	return nil
}

func printInquiry(cmd *cobra.Command, inquiry client.Inquiry) error {
	if inquiry.Open {
		printEntry(cmd, "open, "+formatTrace(inquiry.Trace), inquiry.Text)
	} else {
		printEntry(cmd, "answered, "+formatTrace(inquiry.Trace), inquiry.Text, inquiry.Answer)
	}
	return nil
}

func printLesson(cmd *cobra.Command, lesson client.Lesson) error {
	record := fmt.Sprintf("[%s; given to %s: helped in %d, failed in %d]",
		display.Count(lesson.Recurrences, "recurrence"), display.Count(lesson.Given, "session"), lesson.Helped, lesson.Failed)
	if lesson.Retired != "" {
		record += "\n[retired: " + lesson.Retired + "]"
	}
	printEntry(cmd, lesson.ID+", "+formatTrace(lesson.Trace), lesson.Text, record)
	return nil
}

func formatTrace(trace client.Trace) string {
	return fmt.Sprintf("%s, %s, session %s, event %d", trace.Time.Local().Format(minuteLayout), trace.Agent,
		display.ShortID(trace.Session), trace.Seq)
}

func printEntry(cmd *cobra.Command, heading string, paragraphs ...string) {
	body := text.Clean(strings.Join(paragraphs, "\n"))
	cmd.Printf("%s\n  %s\n", text.OneLine(heading, cellLength), strings.ReplaceAll(body, "\n", "\n  "))
}
