package web_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

const (
	ok     = events.StatusOK
	failed = events.StatusError
	denied = events.StatusDenied
)

// site has a server on loopback, which is also its Sourcegraph.
type site struct {
	*kt.Site
	*http.ServeMux
	url string
	// other is the same server under another host's name.
	other string
	asked atomic.Int32
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{Site: kt.NewSite(t), ServeMux: http.NewServeMux()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.asked.Add(1)
		s.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url, s.other = server.URL, strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	s.Env["SRC_ENDPOINT"] = s.url + "/"
	return s
}

func (s *site) start() *kt.Kamaji { return s.Start(app.Services{}) }

func (s *site) page(path, contentType, body string) {
	s.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	})
}

// stall announces a body, sends its start, and waits for the client to give up.
func (s *site) stall(path string, size int) {
	s.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(size))
		_, _ = io.WriteString(w, "start")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
}

func zipped(content []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(content)
	_ = writer.Close()
	return packed.Bytes()
}

func (s *site) encoded(path string, packed []byte) {
	s.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(packed)
	})
}

func TestFetch(t *testing.T) {
	s := newSite(t)
	s.page("/page", "text/html", "<h1>Title</h1>")
	s.page("/empty", "text/html", "<script>app()</script>")
	s.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.UserAgent(), " ", r.FormValue("q")) })
	k := s.start()
	kt.Expect(t, k.Tool("fetch", s.url+"/echo?q=a b\n"), ok, "kamaji/1.0 a b")
	kt.Expect(t, k.Tool("webfetch", kt.Input{"url": s.url + "/page", "format": "markdown"}), ok, "# Title")
	kt.Expect(t, k.Tool("fetch", kt.Input{"url": s.url + "/page", "format": "html"}), ok, "<h1>Title</h1>")
	kt.Expect(t, k.Tool("fetch", s.url+"/empty"), ok, "no text")
	result := k.Tool("fetch", strings.Replace(s.url, "//", "//me:hunter2@", 1)+"/page")
	if result.Output != "Title" || string(result.Metadata) != `{"status":200,"content_type":"text/html","bytes":14}` ||
		strings.Contains(result.Title, "hunter2") {
		t.Errorf("got %q, %s, %q", result.Output, result.Metadata, result.Title)
	}
}

func TestFetchFailures(t *testing.T) {
	s := newSite(t)
	s.stall("/huge", 5<<20+1)
	s.stall("/slow", 100)
	s.encoded("/bomb", zipped(bytes.Repeat([]byte("x"), 5<<20+1)))
	s.HandleFunc("/busy", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7")
		http.Error(w, "slow down", http.StatusTooManyRequests)
	})
	s.Handle("/circle", http.RedirectHandler("/circle", http.StatusFound))
	s.Handle("/file", http.RedirectHandler("file://"+s.Path("secret"), http.StatusFound))
	k := s.start()
	for path, want := range map[string]string{
		"/huge": "limit of 5 MB", "/bomb": "limit of 5 MB", "/missing": "HTTP 404 Not Found",
		"/busy": "HTTP 429 Too Many Requests (Retry-After: 7): slow down", "/circle": "circle", "/file": "not a web address",
	} {
		kt.Expect(t, k.Tool("fetch", s.url+path), failed, want)
	}
	kt.Expect(t, k.Tool("fetch", kt.Input{"url": s.url + "/slow", "timeout": 0.05}), failed, "timed out after 50ms")
	kt.Expect(t, k.Tool("fetch", kt.Input{"url": s.url, "format": "pdf"}), failed, "markdown")
	kt.Expect(t, k.Tool("fetch", "file://"+s.Path("secret")), failed, "https://")
}

func TestAnUntrustedCertificateIsRefused(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	kt.Expect(t, newSite(t).start().Tool("fetch", server.URL), failed, "certificate")
}

func TestARedirectIsReportedAndCarriesNoCredentials(t *testing.T) {
	s := newSite(t)
	s.Handle("/away", http.RedirectHandler(s.other+"/there", http.StatusFound))
	s.HandleFunc("/there", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "got [%s%s]", r.Header.Get("Authorization"), r.Referer())
	})
	kt.Expect(t, s.start().Tool("fetch", strings.Replace(s.url, "//", "//me:hunter2@", 1)+"/away"),
		ok, "[Redirected to "+s.other+"/there]\ngot []")
}

func TestRequestsGoThroughTheProxy(t *testing.T) {
	s := newSite(t)
	s.Env["HTTP_PROXY"] = s.url
	s.page("site.invalid/page", "text/plain", "by proxy")
	kt.Expect(t, s.start().Tool("fetch", "http://site.invalid/page"), ok, "by proxy")
}

func TestDownload(t *testing.T) {
	s := newSite(t)
	archive := zipped([]byte("inside"))
	s.page("/blob", "application/zip", "\x00\xff\r\n")
	s.encoded("/a.gz", archive)
	s.Put("run", "old")
	kt.Must(t, os.Chmod(s.Path("run"), 0o755))
	kt.Must(t, os.Symlink("run", s.Path("link")))
	k := s.start()
	kt.Expect(t, k.Tool("download", s.url+"/blob|||deep/er/b.zip"),
		ok, "Successfully downloaded 4 bytes to deep/er/b.zip (content-type: application/zip)")
	kt.Expect(t, k.Tool("download", kt.Input{"url": s.url + "/a.gz", "file_path": "link", "timeout": 60}), ok)
	if info, _ := os.Stat(s.Path("run")); s.Get("deep/er/b.zip") != "\x00\xff\r\n" ||
		s.Get("run") != string(archive) || info.Mode() != 0o755 {
		t.Errorf("saved %q, and %q with mode %s", s.Get("deep/er/b.zip"), s.Get("run"), info.Mode())
	}
}

func TestAFailedDownloadChangesNothing(t *testing.T) {
	s := newSite(t)
	s.stall("/huge", 100<<20+1)
	s.stall("/slow", 100)
	s.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, "start")
	})
	s.HandleFunc("/part", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusPartialContent) })
	s.Put("file", "old")
	k := s.start()
	for _, target := range []string{"file", "new/file"} {
		for path, want := range map[string]string{"/huge": "limit of 100 MB", "/cut": "closed before", "/missing": "404", "/part": "206"} {
			kt.Expect(t, k.Tool("download", s.url+path+"|||"+target), failed, want)
		}
		kt.Expect(t, k.Tool("download", kt.Input{"url": s.url + "/slow", "path": target, "timeout": 0.05}), failed, "timed out")
	}
	if entries, _ := os.ReadDir(s.Workspace); len(entries) != 1 || s.Get("file") != "old" {
		t.Errorf("the workspace has %v, and the file %q", entries, s.Get("file"))
	}
}

func TestDownloadRefusesABadTargetBeforeItAsks(t *testing.T) {
	s := newSite(t)
	s.Put("folder/x", "")
	kt.Must(t, syscall.Mkfifo(s.Path("pipe"), 0o644))
	k := s.start()
	for target, want := range map[string]string{
		"|||folder": "directory", "|||pipe": "FIFO", "|||new/": "folder", "|||": "path must", "": "URL|||FILE",
	} {
		kt.Expect(t, k.Tool("download", s.url+target), failed, want)
	}
	if s.asked.Load() != 0 {
		t.Error("the server was asked")
	}
}

func TestDownloadKeepsAFileThatChangedSinceTheAgentSawIt(t *testing.T) {
	s := newSite(t)
	s.page("/blob", "text/plain", "served")
	s.HandleFunc("/meddle", func(http.ResponseWriter, *http.Request) { s.Put("file", "the user's") })
	save := scripted.Use("download", `{"url":"`+s.url+`/blob","file_path":"file"}`)
	k := s.Play(save, save, scripted.Use("fetch", `{"url":"`+s.url+`/meddle"}`), save)
	session, _ := k.Run("go")
	results := kt.Of[events.ToolFinished](k.Events(session))
	kt.Expect(t, results[1], ok)
	kt.Expect(t, results[3], failed, "has changed since")
	if s.Get("file") != "the user's" {
		t.Errorf("the file has %q", s.Get("file"))
	}
}

func TestAnAgentDownloadsOverNoFileThatItHasNotRead(t *testing.T) {
	s := newSite(t)
	s.page("/blob", "text/plain", "served")
	s.Put("file", "the user's")
	k := s.Play(scripted.Use("download", `{"url":"`+s.url+`/blob","path":"file"}`))
	session, _ := k.Run("go")
	kt.Expect(t, kt.Of[events.ToolFinished](k.Events(session))[0], failed, "have not read it")
	if s.Get("file") != "the user's" {
		t.Errorf("the file has %q", s.Get("file"))
	}
}

func TestFetchTakesAPromptAndNamesAPDF(t *testing.T) {
	s := newSite(t)
	s.page("/a", "text/plain", "served")
	s.page("/paper", "text/plain", "%PDF-1.7\n1 0 obj\n")
	k := s.start()
	kt.Expect(t, k.Tool("WebFetch", `{"url":"`+s.url+`/a","prompt":"Sum it up"}`), ok, "served")
	kt.Expect(t, k.Tool("web_fetch", `{"prompt":"Sum up `+s.url+`/a."}`), ok, "served")
	kt.Expect(t, k.Tool("fetch", s.url+"/paper"), failed, "is a PDF", "pdftotext")
}

func TestAQueryIsSentAsABrowserWould(t *testing.T) {
	s := newSite(t)
	s.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.RawQuery) })
	kt.Expect(t, s.start().Tool("fetch", s.url+`/?q="café" a%2Bb&n=1`), ok, "q=%22caf%C3%A9%22%20a%2Bb&n=1")
}
