package files

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/ledger/attach"
	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

// imageTypeOf goes by a binary file's content, and otherwise by its name. It returns
// "" for a file that is no image.
func imageTypeOf(s *source) string {
	if s.Encoding == textfile.Binary {
		head := make([]byte, 512)
		n, _ := s.file.ReadAt(head, 0) // a short file is no failure
		if mediaType := attach.MediaType(head[:n]); mediaType != "" {
			return mediaType
		}
	}
	switch suffix := strings.ToLower(strings.TrimPrefix(filepath.Ext(s.path), ".")); {
	case suffix == "svg":
		return svg
	case suffix == "jpg":
		return "image/jpeg"
	case slices.Contains([]string{"png", "jpeg", "gif", "webp", "bmp"}, suffix):
		return "image/" + suffix
	}
	return ""
}

const svg = "image/svg+xml"

// showImage only describes an image that cannot be sent.
func showImage(s *source, mediaType string) tool.Result {
	format := strings.ToUpper(strings.TrimSuffix(strings.TrimPrefix(mediaType, "image/"), "+xml"))
	result := tool.Result{
		Output:   fmt.Sprintf("%s is an image: %s, %d bytes", s.name(), strings.Replace(format, "WEBP", "WebP", 1), s.info.Size),
		Metadata: readMetadata{Path: s.path, Bytes: s.info.Size, MediaType: mediaType},
	}
	if mediaType == svg {
		result.Output += ". Give an offset of 0 to read its source."
		return result
	}
	picture, err := s.picture()
	if errors.Is(err, attach.ErrNoImage) {
		err = errors.New("its content is damaged or of another kind")
	}
	if err != nil {
		result.Output += fmt.Sprintf(". It cannot be shown: %v.", err)
		return result
	}
	result.Output += fmt.Sprintf(", %d×%d pixels", picture.Original.X, picture.Original.Y)
	if picture.Size != picture.Original {
		result.Output += fmt.Sprintf(". It is shown scaled to %d×%d; crop a copy to see detail.", picture.Size.X, picture.Size.Y)
	}
	result.Images = []tool.Image{{Name: filepath.Base(s.path), MediaType: picture.MediaType, Data: picture.Data}}
	return result
}

func (s *source) picture() (_ attach.Picture, err error) {
	content := s.content
	if content == nil {
		if content, err = readUpTo(s.file, s.info.Size, attach.MaxFileSize); err != nil {
			return attach.Picture{}, err
		}
	}
	if content == nil {
		return attach.Picture{}, fmt.Errorf("the limit is %d MB; scale it down first", attach.MaxFileSize>>20)
	}
	return attach.Fit(content)
}
