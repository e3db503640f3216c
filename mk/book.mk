# The book. docs/book.md says how it is made, and what is checked.

.PHONY: book site
book:
	@scripts/setup --book
	@$(MAKE) worked
	@$(MAKE) site

site:
	@pandoc --quiet --from=gfm --to=html5 --mathml --wrap=none --lua-filter=book/site/build.lua \
		--output=/dev/null /dev/null
