package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/metrics"
	"github.com/kamaji/kamaji/web"
)

func newWeb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "web",
		Short: "Serve a page for watching, approving and prompting in a browser, and print its address",
		Long: "Serve a page for watching, approving and prompting in a browser, and print its address.\n" +
			"It listens on 127.0.0.1 only. The permission flags are a ceiling: nothing from the page gets more.",
		Args: between(0, 0),
	}
	addSettingFlags(cmd)
	addRemoteFlags(cmd)
	port := cmd.Flags().Uint16("port", 0, "listen on this port of 127.0.0.1, and not on a free one")
	metricsAt := cmd.Flags().String("metrics", "", "serve /healthz, /readyz and /metrics at this address")
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, _ []string) error {
		ctx, log := cmd.Context(), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		if err := serve(a, true); err != nil {
			return err
		}
		server, err := web.Listen(ctx, web.Options{Client: a.Client, Log: log, Port: int(*port)})
		if err != nil {
			return err
		}
		if *metricsAt != "" {
			address, err := metrics.New().Listen(ctx, *metricsAt, server.Ready)
			if err != nil {
				return err
			}
			log.Info("serving metrics", "address", address.String())
		}
		for _, problem := range a.Problems(ctx) {
			log.Warn("skipped", "problem", problem)
		}
		cmd.Println(server.URL())
		if err := server.Serve(ctx); err != nil {
			return err
		}
		return ctx.Err()
	})
	return cmd
}
