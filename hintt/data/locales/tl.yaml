language: tl
prompt_name: Filipino
unit: word
folders: [Tagalog]
