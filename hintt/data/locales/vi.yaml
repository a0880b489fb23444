language: vi
prompt_name: Vietnamese
unit: word
folders: [Vietnamese]
