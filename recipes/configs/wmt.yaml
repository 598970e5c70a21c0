# The paper's WMT set-up. NOT RUN: we have no result for it. Bring the files yourself.
# 10 million sentences a language from News Crawl 2007-2010 (Spanish: 2007-2012); tested on newstest2013.
# The paper gives no vocabulary size or number of steps: those two are our guesses.
preset: polygon-paper
mono:
  en: data/wmt/news.en.gz
  fr: data/wmt/news.fr.gz
  de: data/wmt/news.de.gz
  es: data/wmt/news.es.gz
  cs: data/wmt/news.cs.gz
test:
  en: data/wmt/newstest2013.en
  fr: data/wmt/newstest2013.fr
  de: data/wmt/newstest2013.de
  es: data/wmt/newstest2013.es
  cs: data/wmt/newstest2013.cs
test_name: newstest2013
vocab_size: 60000
max_steps: 1000000
