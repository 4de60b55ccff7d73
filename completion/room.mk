bashcompletiondir = $(datadir)/bash-completion/completions
zshcompletiondir = $(datadir)/zsh/site-functions

dist_bashcompletion_DATA = completion/ptracer
dist_zshcompletion_DATA = completion/_ptracer
