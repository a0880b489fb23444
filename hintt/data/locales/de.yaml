language: de
prompt_name: German
unit: word
folders: [German]
