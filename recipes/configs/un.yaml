# The paper's UN set-up. NOT RUN: we have no result for it. Bring the files yourself.
# 10 million sentences a language, sampled from the shuffled UN corpus; tested on its standard test set.
# The paper gives no vocabulary size or number of steps: those two are our guesses.
preset: polygon-paper
mono:
  en: data/un/train.en.gz
  fr: data/un/train.fr.gz
  es: data/un/train.es.gz
test:
  en: data/un/test.en
  fr: data/un/test.fr
  es: data/un/test.es
test_name: UN test set
vocab_size: 60000
max_steps: 1000000
