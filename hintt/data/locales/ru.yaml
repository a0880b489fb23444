language: ru
prompt_name: Russian
unit: word
folders: [Russian]
