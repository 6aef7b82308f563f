title: spacy-neuralchunk
description: Train and evaluate the chunker, a slot filler and the clause finder on public corpora.

vars:
  gpu_id: -1
  seed: 0
  # For `distill`: a directory of plain text, the number of words to label, and the student's updates.
  text: assets/unlabelled
  words: 8500000
  steps: 40000
  # For `import-labels`: a directory of a teacher's labels, as .tsv.xz files.
  labels: assets/labelled
  # The number of processes for labelling in `distill`, and for training in `paper`.
  workers: 1
  # For `ud`: the repository, commit and file prefix of a Universal Dependencies treebank.
  ud_url: https://raw.githubusercontent.com/UniversalDependencies
  ud_repo: UD_French-Sequoia
  ud_commit: f5b049600c89d2cf15ebbec860f75d703884d32b
  ud_name: fr_sequoia
  ud_lang: fr
  # For `package`: the model to build, and its version.
  model: conll2000
  version: 0.1.0

directories: [assets, corpus, training, metrics, packages]

assets:
  # CoNLL-2000 chunking (Tjong Kim Sang and Buchholz 2000)
  - dest: assets/conll2000/train.txt
    url: https://raw.githubusercontent.com/teropa/nlp/f89bc5a15b516208de1cfe2abe9692b7ed9a43e2/resources/corpora/conll2000/train.txt
    checksum: "2e2f24e90e20fcb910ab2251b5ed8cd0"
  - dest: assets/conll2000/test.txt
    url: https://raw.githubusercontent.com/teropa/nlp/f89bc5a15b516208de1cfe2abe9692b7ed9a43e2/resources/corpora/conll2000/test.txt
    checksum: "56944df34be553b72a2a634e539a0951"
  # ATIS slots (Hemphill et al. 1990; split of Mesnil et al. 2015)
  - dest: assets/atis/atis.train.iob
    url: https://raw.githubusercontent.com/yvchen/JointSLU/fad79658f343e98c1737fcfe563e76069b62f064/data/atis.train.iob
    checksum: "fd2cf3470e4f6747355b5f2ca9abd809"
  - dest: assets/atis/atis.test.iob
    url: https://raw.githubusercontent.com/yvchen/JointSLU/fad79658f343e98c1737fcfe563e76069b62f064/data/atis.test.iob
    checksum: "798d84a9cb11f1bc2d2cda9285c312d4"
  # CoNLL-2001 clauses (Tjong Kim Sang and Déjean 2001)
  - dest: assets/conll2001/train3
    url: https://raw.githubusercontent.com/geraltofrivia/Sentence_Simplifier/0307e9aa5792f2cfd8450b0f6952a1fc32cee2e7/clauses/data/train3
    checksum: "0f7679b16484fbac7ae75ca9fbee0298"
  - dest: assets/conll2001/testb3
    url: https://raw.githubusercontent.com/geraltofrivia/Sentence_Simplifier/0307e9aa5792f2cfd8450b0f6952a1fc32cee2e7/clauses/data/testb3
    checksum: "71b751502a6e9683d7b55840badc9ab2"
  - dest: assets/conll2001/testb3.org
    url: https://raw.githubusercontent.com/geraltofrivia/Sentence_Simplifier/0307e9aa5792f2cfd8450b0f6952a1fc32cee2e7/clauses/testb3.org
    checksum: "0c5246d9b98b532e23c2e661e42b717c"
  # MIT Restaurant and Movie slots (Liu et al. 2013)
  - dest: assets/mit/restaurant.train.txt
    url: https://raw.githubusercontent.com/pity4yeats/promptner/728c1c9384e5df2830919c47818bb3757bb1aba9/data/mit-restaurant/train.txt
    checksum: "817467bf0acbd8f021d7da056138a470"
  - dest: assets/mit/restaurant.test.txt
    url: https://raw.githubusercontent.com/pity4yeats/promptner/728c1c9384e5df2830919c47818bb3757bb1aba9/data/mit-restaurant/test.txt
    checksum: "673a0b0b88b8803d725acab79c47d58c"
  - dest: assets/mit/movie-eng.train.txt
    url: https://raw.githubusercontent.com/pity4yeats/promptner/728c1c9384e5df2830919c47818bb3757bb1aba9/data/mit-movie/engtrain.bio.txt
    checksum: "668f83d0e17f17e3d14945ec66a78a23"
  - dest: assets/mit/movie-eng.test.txt
    url: https://raw.githubusercontent.com/pity4yeats/promptner/728c1c9384e5df2830919c47818bb3757bb1aba9/data/mit-movie/engtest.bio.txt
    checksum: "fe54631ba9db4fb74812ffbe0c4d9583"
  - dest: assets/mit/movie-trivia10k13.train.txt
    url: https://raw.githubusercontent.com/pity4yeats/promptner/728c1c9384e5df2830919c47818bb3757bb1aba9/data/mit-movie/trivia10k13train.bio.txt
    checksum: "0e3a77b6cf2dc7c9d41a733bd875cb5c"
  - dest: assets/mit/movie-trivia10k13.test.txt
    url: https://raw.githubusercontent.com/pity4yeats/promptner/728c1c9384e5df2830919c47818bb3757bb1aba9/data/mit-movie/trivia10k13test.bio.txt
    checksum: "5b74ff18b857781989429c2cecd56750"

workflows:
  ud: [fetch-ud, train-ud, evaluate-ud]
  conll2000: [verify-conll2000, convert-conll2000, train-conll2000, evaluate-conll2000]
  atis: [verify-atis, convert-atis, train-atis, evaluate-atis]
  large: [verify-large, convert-large, train-large, evaluate-large]
  clauses: [verify-clauses, convert-clauses, train-clauses, evaluate-clauses]
  clause-variants: [verify-clauses, convert-clauses, clauses-with-tags, hammerton]
  distill: [join-corpora, train-teacher, distill-student, evaluate-student]
  transformer: [convert-transformer, train-transformer, evaluate-transformer]
  paper: [verify-conll2000, verify-large, verify-clauses, convert-clauses, hammerton, paper-runs]
  all:
    - verify-conll2000
    - convert-conll2000
    - train-conll2000
    - evaluate-conll2000
    - verify-atis
    - convert-atis
    - train-atis
    - evaluate-atis
    - verify-large
    - convert-large
    - train-large
    - evaluate-large
    - verify-clauses
    - convert-clauses
    - train-clauses
    - evaluate-clauses

commands:
  - name: verify-conll2000
    help: Verify that the corpus files exist and match their checksums.
    script: [python scripts/verify_assets.py assets/conll2000]

  - name: convert-conll2000
    help: Convert the training set, and hold out a tenth as the dev set.
    script:
      - python scripts/verify_assets.py assets/conll2000
      - >-
        python -m spacy_neuralchunk convert assets/conll2000/train.txt
        corpus/conll2000/train.spacy --hold-out corpus/conll2000/dev.spacy
    deps: [assets/conll2000/train.txt]
    outputs: [corpus/conll2000/train.spacy, corpus/conll2000/dev.spacy]

  - name: train-conll2000
    help: Train the chunker, and calibrate its scores on the dev set.
    script:
      - >-
        python -m spacy train configs/conll2000.cfg --output training/conll2000
        --paths.train corpus/conll2000/train.spacy --paths.dev corpus/conll2000/dev.spacy
        --system.seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - python -m spacy_neuralchunk calibrate training/conll2000/model-best corpus/conll2000/dev.spacy
    deps: [configs/conll2000.cfg, corpus/conll2000/train.spacy, corpus/conll2000/dev.spacy]
    outputs: [training/conll2000/model-best]

  - name: evaluate-conll2000
    help: Evaluate the model on the test set.
    script:
      - python scripts/verify_assets.py assets/conll2000
      - >-
        python -m spacy_neuralchunk evaluate assets/conll2000/test.txt
        --model training/conll2000/model-best --gpu-id ${vars.gpu_id}
        --json --output metrics/conll2000.json
    deps: [assets/conll2000/test.txt, training/conll2000/model-best]
    outputs: [metrics/conll2000.json]

  - name: verify-atis
    help: Verify that the corpus files exist and match their checksums.
    script: [python scripts/verify_assets.py assets/atis]

  - name: convert-atis
    help: Convert the training set, and hold out a tenth as the dev set.
    script:
      - python scripts/verify_assets.py assets/atis
      - >-
        python -m spacy_neuralchunk convert assets/atis/atis.train.iob
        corpus/atis/train.spacy --hold-out corpus/atis/dev.spacy
    deps: [assets/atis/atis.train.iob]
    outputs: [corpus/atis/train.spacy, corpus/atis/dev.spacy]

  - name: train-atis
    help: Train a slot filler, and calibrate its scores on the dev set.
    script:
      - >-
        python -m spacy train configs/atis.cfg --output training/atis
        --paths.train corpus/atis/train.spacy --paths.dev corpus/atis/dev.spacy
        --system.seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - python -m spacy_neuralchunk calibrate training/atis/model-best corpus/atis/dev.spacy
    deps: [configs/atis.cfg, corpus/atis/train.spacy, corpus/atis/dev.spacy]
    outputs: [training/atis/model-best]

  - name: evaluate-atis
    help: Evaluate the model on the test set.
    script:
      - python scripts/verify_assets.py assets/atis
      - >-
        python -m spacy_neuralchunk evaluate assets/atis/atis.test.iob
        --model training/atis/model-best --gpu-id ${vars.gpu_id}
        --json --output metrics/atis.json
    deps: [assets/atis/atis.test.iob, training/atis/model-best]
    outputs: [metrics/atis.json]

  - name: verify-large
    help: Verify that ATIS and the three MIT corpora exist and match their checksums.
    script:
      - python scripts/verify_assets.py assets/atis
      - python scripts/verify_assets.py assets/mit

  - name: convert-large
    help: Concatenate the four corpora, and hold out a tenth of the training set.
    script:
      - python scripts/verify_assets.py assets/atis
      - python scripts/verify_assets.py assets/mit
      - python -m benchmarks.corpora large corpus/large
    deps:
      - assets/atis/atis.train.iob
      - assets/atis/atis.test.iob
      - assets/mit/restaurant.train.txt
      - assets/mit/restaurant.test.txt
      - assets/mit/movie-eng.train.txt
      - assets/mit/movie-eng.test.txt
      - assets/mit/movie-trivia10k13.train.txt
      - assets/mit/movie-trivia10k13.test.txt
    outputs: [corpus/large/train.spacy, corpus/large/dev.spacy, corpus/large/test.spacy]

  - name: train-large
    help: Train a slot filler, and calibrate its scores on the dev set.
    script:
      - >-
        python -m spacy train configs/atis.cfg --output training/large
        --training.max_steps 6000 --training.eval_frequency 600 --training.batcher.size 600
        --paths.train corpus/large/train.spacy --paths.dev corpus/large/dev.spacy
        --system.seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - python -m spacy_neuralchunk calibrate training/large/model-best corpus/large/dev.spacy
    deps: [configs/atis.cfg, corpus/large/train.spacy, corpus/large/dev.spacy]
    outputs: [training/large/model-best]

  - name: evaluate-large
    help: Evaluate the model on the test set.
    script:
      - >-
        python -m spacy_neuralchunk evaluate corpus/large/test.spacy
        --model training/large/model-best --gpu-id ${vars.gpu_id}
        --json --output metrics/large.json
    deps: [corpus/large/test.spacy, training/large/model-best]
    outputs: [metrics/large.json]

  - name: verify-clauses
    help: Verify that the corpus files exist and match their checksums.
    script: [python scripts/verify_assets.py assets/conll2001]

  - name: convert-clauses
    help: Convert the training set, and hold out a tenth as the dev set.
    script:
      - python scripts/verify_assets.py assets/conll2001
      - >-
        python -m spacy_neuralchunk convert assets/conll2001/train3
        corpus/clauses/train.spacy --hold-out corpus/clauses/dev.spacy
    deps: [assets/conll2001/train3]
    outputs: [corpus/clauses/train.spacy, corpus/clauses/dev.spacy]

  - name: train-clauses
    help: Train the clause finder, and calibrate its scores on the dev set.
    script:
      - >-
        python -m spacy train configs/clauses.cfg --output training/clauses
        --paths.train corpus/clauses/train.spacy --paths.dev corpus/clauses/dev.spacy
        --system.seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - python -m spacy_neuralchunk calibrate training/clauses/model-best corpus/clauses/dev.spacy
    deps: [configs/clauses.cfg, corpus/clauses/train.spacy, corpus/clauses/dev.spacy]
    outputs: [training/clauses/model-best]

  - name: evaluate-clauses
    help: Evaluate the model on the test set.
    script:
      - python scripts/verify_assets.py assets/conll2001
      - >-
        python -m spacy_neuralchunk evaluate assets/conll2001/testb3
        --model training/clauses/model-best --gpu-id ${vars.gpu_id}
        --json --output metrics/clauses.json
    deps: [assets/conll2001/testb3, training/clauses/model-best]
    outputs: [metrics/clauses.json]

  - name: fetch-ud
    help: Download the treebank that the ud_ variables specify.
    script:
      - >-
        python scripts/fetch_treebank.py ${vars.ud_url}/${vars.ud_repo}/${vars.ud_commit}
        ${vars.ud_name} assets/treebanks
    outputs: ["assets/treebanks/${vars.ud_name}-ud-train.conllu"]

  - name: train-ud
    help: Train a pipeline for the treebank's language.
    script:
      - >-
        python -m spacy_neuralchunk train assets/treebanks/${vars.ud_name}-ud-train.conllu
        training/${vars.ud_name} --lang ${vars.ud_lang} --column tree --overwrite
        --seed ${vars.seed} --gpu-id ${vars.gpu_id}
    deps: ["assets/treebanks/${vars.ud_name}-ud-train.conllu"]
    outputs: ["training/${vars.ud_name}/model-best"]

  - name: evaluate-ud
    help: Evaluate the model on the test set.
    script:
      - >-
        python -m spacy_neuralchunk evaluate assets/treebanks/${vars.ud_name}-ud-test.conllu
        --model training/${vars.ud_name}/model-best --column tree --gpu-id ${vars.gpu_id}
        --json --output metrics/${vars.ud_name}.json
    deps: ["training/${vars.ud_name}/model-best"]
    outputs: ["metrics/${vars.ud_name}.json"]

  - name: clauses-with-tags
    help: Train and evaluate the clause finder with the corpus's POS and chunk tags as input.
    script:
      - >-
        python -m spacy train configs/clauses-with-tags.cfg --output training/clauses-with-tags
        --paths.train corpus/clauses/train.spacy --paths.dev corpus/clauses/dev.spacy
        --system.seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - >-
        python -m spacy_neuralchunk evaluate assets/conll2001/testb3
        --model training/clauses-with-tags/model-best --gpu-id ${vars.gpu_id}
        --json --output metrics/clauses-with-tags.json
    deps: [configs/clauses-with-tags.cfg, corpus/clauses/train.spacy, corpus/clauses/dev.spacy]
    outputs: [metrics/clauses-with-tags.json]

  - name: hammerton
    help: Train and evaluate Hammerton's network, on the first 2,000 sentences and on all.
    script:
      - >-
        python -m spacy train configs/hammerton.cfg --output training/hammerton-2000 --corpora.train.limit 2000
        --paths.train corpus/clauses/train.spacy --paths.dev corpus/clauses/dev.spacy
        --system.seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - >-
        python -m spacy_neuralchunk evaluate assets/conll2001/testb3.org
        --model training/hammerton-2000/model-best --gpu-id ${vars.gpu_id}
        --json --output metrics/hammerton-2000.json
      - >-
        python -m spacy train configs/hammerton.cfg --output training/hammerton-all
        --paths.train corpus/clauses/train.spacy --paths.dev corpus/clauses/dev.spacy
        --system.seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - >-
        python -m spacy_neuralchunk evaluate assets/conll2001/testb3.org
        --model training/hammerton-all/model-best --gpu-id ${vars.gpu_id}
        --json --output metrics/hammerton-all.json
    deps: [configs/hammerton.cfg, corpus/clauses/train.spacy, corpus/clauses/dev.spacy]
    outputs: [metrics/hammerton-2000.json, metrics/hammerton-all.json]

  - name: paper-runs
    help: Train the paper's four models on its three corpora with three seeds, and a tuned Model III, and write docs/paper.md.
    script:
      - python -m benchmarks.paper --gpu-id ${vars.gpu_id} --workers ${vars.workers}

  - name: convert-transformer
    help: Merge the chunks and clauses of the shared sentences, and hold out the last tenth.
    script:
      - python scripts/verify_assets.py assets/conll2000
      - python scripts/verify_assets.py assets/conll2001
      - >-
        python scripts/join_corpora.py assets/conll2000/train.txt assets/conll2001/train3
        corpus/transformer --informal assets/samples/informal.chunks
    deps: [assets/conll2000/train.txt, assets/conll2001/train3, assets/samples/informal.chunks]
    outputs: [corpus/transformer/train.spacy, corpus/transformer/dev.spacy]

  - name: train-transformer
    help: Train the chunker and the clause finder on a shared transformer.
    script:
      - >-
        python -m spacy train configs/transformer.cfg --output training/transformer
        --paths.train corpus/transformer/train.spacy --paths.dev corpus/transformer/dev.spacy
        --system.seed ${vars.seed} --gpu-id ${vars.gpu_id}
    deps: [configs/transformer.cfg, corpus/transformer/train.spacy, corpus/transformer/dev.spacy]
    outputs: [training/transformer/model-best]

  - name: evaluate-transformer
    help: Evaluate the chunker and the clause finder on their test sets.
    script:
      - >-
        python -m spacy_neuralchunk evaluate assets/conll2000/test.txt
        --model training/transformer/model-best --gpu-id ${vars.gpu_id}
        --json --output metrics/transformer-chunks.json
      - >-
        python -m spacy_neuralchunk evaluate assets/conll2001/testb3
        --model training/transformer/model-best --gpu-id ${vars.gpu_id}
        --json --output metrics/transformer-clauses.json
    deps: [training/transformer/model-best]
    outputs: [metrics/transformer-chunks.json, metrics/transformer-clauses.json]

  - name: join-corpora
    help: Merge the chunks and clauses, add en_core_web_trf's parses, and hold out the last tenth.
    script:
      - python scripts/verify_assets.py assets/conll2000
      - python scripts/verify_assets.py assets/conll2001
      - >-
        python scripts/join_corpora.py assets/conll2000/train.txt assets/conll2001/train3
        corpus/joint --parser en_core_web_trf
    deps: [assets/conll2000/train.txt, assets/conll2001/train3]
    outputs: [corpus/joint/train.spacy, corpus/joint/dev.spacy, corpus/joint/retokenized]

  - name: train-clause-teacher
    help: Train only the teacher's clause finder, which is all that import-labels needs.
    script:
      - >-
        python scripts/train_teacher.py corpus/joint training/clause-teacher --clauses-only
        --seed ${vars.seed}
    deps: [scripts/train_teacher.py, corpus/joint/train.spacy, corpus/joint/retokenized]
    outputs: [training/clause-teacher]

  - name: train-teacher
    help: Train a chunker and a clause finder on a frozen en_core_web_trf.
    script:
      - python scripts/train_teacher.py corpus/joint training/teacher --seed ${vars.seed}
    deps: [scripts/train_teacher.py, corpus/joint/train.spacy, corpus/joint/dev.spacy]
    outputs: [training/teacher]

  - name: import-labels
    help: Import existing labels instead of labelling text, and add clauses to them.
    script:
      - >-
        python scripts/import_labels.py ${vars.labels} corpus/labelled
        --clauses training/clause-teacher
    deps: [training/clause-teacher, "${vars.labels}"]
    outputs: [corpus/labelled/state.json]

  - name: compare-labels
    help: Measure the teacher's agreement with the imported labels.
    script: [python scripts/compare_labels.py training/teacher corpus/labelled]
    deps: [training/teacher, corpus/labelled/state.json]

  - name: distill-student
    help: Label the text, unless it is already labelled, and train one network on all its labels.
    script:
      - >-
        python -m spacy_neuralchunk distill training/teacher
        corpus/joint/train.spacy ${vars.text} training/student --overwrite
        --spans-key chunks --steps ${vars.steps} --dev corpus/joint/dev.spacy
        --labelled corpus/labelled
        --test assets/conll2000/test.txt --test assets/conll2001/testb3
        --test tests/samples/informal.chunks --words ${vars.words} --workers ${vars.workers}
        --seed ${vars.seed} --gpu-id ${vars.gpu_id}
    deps: [training/teacher, corpus/joint/train.spacy, "${vars.text}"]
    outputs: [training/student/model-best]

  - name: evaluate-student
    help: Evaluate the student's chunks and clauses on their test sets.
    script:
      - >-
        python -m spacy_neuralchunk evaluate assets/conll2000/test.txt
        --model training/student/model-best --gpu-id ${vars.gpu_id}
        --json --output metrics/student-chunks.json
      - >-
        python -m spacy_neuralchunk evaluate assets/conll2001/testb3
        --model training/student/model-best --gpu-id ${vars.gpu_id}
        --json --output metrics/student-clauses.json
    deps: [training/student/model-best]
    outputs: [metrics/student-chunks.json, metrics/student-clauses.json]

  - name: package
    help: Build an installable pipeline from the model that vars.model names.
    script:
      - >-
        python -m spacy package training/${vars.model}/model-best packages
        --name neuralchunk_${vars.model} --version ${vars.version} --build wheel --force
    deps: ["training/${vars.model}/model-best"]
    outputs: ["packages/en_neuralchunk_${vars.model}-${vars.version}"]

  - name: ship
    help: Copy the distill workflow's weights into the package, as its bundled network.
    script: [python scripts/ship.py training/student/model-best]
    deps: [training/student/model-best]
