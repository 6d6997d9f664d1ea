# Installing, and the two packages.
.PHONY: install dist deb docs

SHARE = $(DESTDIR)$(PREFIX)/share
UNITS ?= $(PREFIX)/lib/systemd/system
GENERATED_PAGES = settings tools

install: $(BUILD)/sidebox
	install -D -m 755 -t $(DESTDIR)$(PREFIX)/bin $<
	install -D -m 644 -t $(SHARE)/doc/sidebox README.md LICENSE
	install -D -m 644 -t $(SHARE)/doc/sidebox/docs docs/*
	install -d $(SHARE)/man/man1 $(SHARE)/bash-completion/completions $(DESTDIR)$(UNITS)
	umask 022; $< reference man >$(SHARE)/man/man1/sidebox.1
	umask 022; $< reference bash >$(SHARE)/bash-completion/completions/sidebox
	umask 022; for unit in sidebox-controller.service sidebox-gateway.service; do \
		sed 's|@PREFIX@|$(PREFIX)|' packaging/$$unit >$(DESTDIR)$(UNITS)/$$unit; done

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=sidebox-$(VERSION)/ -o $(BUILD)/sidebox-$(VERSION).tar.gz HEAD

deb: $(BUILD)/sidebox
	@scripts/need deb
	rm -rf $(BUILD)/deb
	$(MAKE) -s install DESTDIR=$(BUILD)/deb/root PREFIX=/usr UNITS=/lib/systemd/system
	packaging/make-deb $(BUILD)/deb $(VERSION)

docs: $(BUILD)/sidebox
	for page in $(GENERATED_PAGES); do $< reference $$page >docs/$$page.md; done
